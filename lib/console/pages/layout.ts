import { createHash } from 'node:crypto';
import type { StoredResponse } from '../../operation/delivery.js';
import type { Fields } from '../actions/command.js';
import { html, Html } from './html.js';
import { STYLE } from './style.js';

const STYLE_ELEMENT = new Html(`<style>${STYLE}</style>`);
const STYLE_HASH = createHash('sha256').update(STYLE).digest('base64');

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`,
  'cache-control': 'no-store',
  // Under `no-referrer`, a browser would hide the origin of the console's own forms. The page says
  // it again, since a proxy may replace this header.
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

export interface Links {
  list(): string;
  operation(id: string): string;
}

export interface Page {
  readonly title: string;
  readonly content: Html;
  /** What the search box holds. */
  readonly q?: string;
}

/** A form that was not accepted. */
export interface Refusal {
  readonly message: string;
  readonly typed: Fields;
  readonly needsOverride?: boolean;
}

/** What a page says about the form that led to it. */
export interface Feedback {
  readonly notice?: string;
  readonly refusal?: Refusal;
}

export function respond(links: Links, { title, content, q }: Page, status = 200): StoredResponse {
  const document = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="referrer" content="same-origin" />
        <link rel="icon" href="data:," />
        <title>${title} · Support console</title>
        ${STYLE_ELEMENT}
      </head>
      <body>
        <header>
          <nav><a href="${links.list()}">Support console</a></nav>
          <form role="search" action="${links.list()}">
            <input
              type="search"
              name="q"
              value="${q}"
              aria-label="Search"
              placeholder="Order, account or reference"
              autocapitalize="off"
              spellcheck="false"
            />
            <button>Search</button>
          </form>
        </header>
        <main>${content}</main>
      </body>
    </html>`;
  return { status, headers: HEADERS, body: Buffer.from(document.text) };
}

export function redirect(location: string): StoredResponse {
  return { status: 303, headers: { ...HEADERS, location }, body: Buffer.alloc(0) };
}

/** `typed` is text that no form on the page can take back. */
export function feedbackBox({ notice, refusal }: Feedback, typed?: Html | false): Html {
  return html`${notice && html`<p class="notice" role="status">${notice}</p>`}
  ${
    refusal &&
    html`<div class="notice refusal" role="alert">
      <p>${refusal.message}</p>
      ${typed}
    </div>`
  }`;
}

export function messagePage(title: string, message: string, back: string): Page {
  const content = html`<section class="card message">
    <h1>${title}</h1>
    <p role="alert">${message}</p>
    <p><a href="${back}">Go back</a></p>
  </section>`;
  return { title, content };
}
