import { createHash } from 'node:crypto';
import type { StoredResponse } from '../../core/operation/delivery.js';
import type { Fields } from '../decision-forms.js';
import { html, Html } from './html.js';
import { SCRIPT } from './script.js';
import { STYLE } from './style.js';

const STYLE_ELEMENT = new Html(`<style>${STYLE}</style>`);
const SCRIPT_ELEMENT = new Html(`<script type="module">${SCRIPT}</script>`);

const POLICY = [
  `default-src 'none'`,
  `style-src ${hashOf(STYLE)}`,
  `script-src ${hashOf(SCRIPT)}`,
  `connect-src 'self'`,
  `img-src data:`,
  `form-action 'self'`,
  `base-uri 'none'`,
  `frame-ancestors 'none'`,
];

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': POLICY.join('; '),
  'cache-control': 'no-store',
  // Under `no-referrer`, a browser would hide the origin of the console's own forms. The page says
  // it again, since a proxy may replace this header.
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The console's addresses, and the app's own words. */
export interface Site {
  home(): string;
  operation(id: string): string;
  /** What staff call the operation's business id. */
  idLabelOf(operation: string): string;
}

/** A form that was not accepted. */
export interface Refusal {
  readonly message: string;
  readonly typed: Fields;
  readonly needsOverride?: boolean;
}

/** Who is looking at a page, and what became of the form that led to it. */
export interface View extends Site {
  readonly canDecide: boolean;
  readonly notice?: string;
  readonly refusal?: Refusal;
}

export interface Page {
  readonly title: string;
  readonly content: Html;
  /** What the search box holds. */
  readonly q?: string;
  /** Changes whenever what the page says does, so that a refresh disturbs nobody for nothing. */
  readonly state?: unknown;
}

export const UNDER_WAY = html`<p class="quiet" data-under-way>
  Our app is still at work. This page refreshes itself<noscript>
    if scripts are allowed: reload it to see more</noscript
  >.
</p>`;

export function respond(site: Site, page: Page, status = 200): StoredResponse {
  const { title, content, q, state = '' } = page;
  const document = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="referrer" content="same-origin" />
        <link rel="icon" href="data:," />
        <title>${title} · Support console</title>
        ${STYLE_ELEMENT} ${SCRIPT_ELEMENT}
      </head>
      <body>
        <header>
          <nav><a href="${site.home()}">Support console</a></nav>
          <form role="search" action="${site.home()}">
            <input
              type="search"
              name="q"
              value="${q}"
              aria-label="Search"
              placeholder="Number, name or receipt"
              autocapitalize="off"
              spellcheck="false"
            />
            <button>Search</button>
          </form>
        </header>
        <main data-state="${hashOf(JSON.stringify(state))}">${content}</main>
      </body>
    </html>`;
  return { status, headers: HEADERS, body: Buffer.from(document.text) };
}

export function redirect(location: string): StoredResponse {
  return { status: 303, headers: { ...HEADERS, location }, body: Buffer.alloc(0) };
}

/** `typed` is text that no form on the page can take back. */
export function feedbackBox({ notice, refusal }: View, typed?: Html | false): Html {
  return html`<div id="feedback">
    ${notice && html`<p class="notice" role="status">${notice}</p>`}
    ${
      refusal &&
      html`<div class="notice refusal" role="alert">
        <p>${refusal.message}</p>
        ${typed}
      </div>`
    }
  </div>`;
}

export function messagePage(title: string, message: string, back: string): Page {
  const content = html`<section class="card message">
    <h1>${title}</h1>
    <p role="alert">${message}</p>
    <p><a href="${back}">Go back</a></p>
  </section>`;
  return { title, content };
}

function hashOf(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}
