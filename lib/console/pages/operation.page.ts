import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { IdempotencyIntent } from '../../ledger/entities/intent.entity.js';
import { statusOf } from '../../ledger/status/entry-status.js';
import { statesOf } from '../../ledger/review/reviews.js';
import { awaitsReview, isInline, isSettled } from '../../ledger/status/derived-columns.js';
import { HEADERS } from '../../protocol/headers.js';
import type { EntryDetails } from '../entry-search.js';
import {
  allowForm,
  authorizeForm,
  effectForms,
  reviewForm,
  type AvailableActions,
} from './forms.js';
import { badge, html, time, type Html } from './html.js';
import { summarize } from './summary.js';
import type { Links, Page } from './layout.js';
import { timeline } from './timeline.js';

export function operationPage(
  links: Links,
  details: EntryDetails,
  available: AvailableActions,
  notice?: string,
): Page {
  const { entry, effects, isRunning, now } = details;
  const target = {
    url: links.operation(entry.id),
    version: entry.version,
    states: statesOf(details),
  };
  const { known, unknown } = summarize(details);
  const list = (lines: string[]): Html =>
    lines.length > 0
      ? html`<ul>
          ${lines.map((line) => html`<li>${line}</li>`)}
        </ul>`
      : html`<p class="quiet">Nothing.</p>`;
  const card = (effect: IdempotencyEffect): Html =>
    html`<section class="card">
      <h2>Effect “${effect.name}” ${badge(effect.state)}</h2>
      ${effectFacts(effect)} ${!isRunning && effectForms(target, effect, available, now)}
    </section>`;
  const state = isRunning ? 'in_progress' : statusOf(entry, effects).state;
  const decisions = [
    awaitsReview(entry, effects) && reviewForm(target, details),
    allowForm(target, details),
    authorizeForm(target),
  ];

  const content = html`<h1>${entry.operation} ${badge(state)}</h1>
    <p class="quiet">Account ${entry.account}</p>
    ${notice && html`<p class="notice" role="status">${notice}</p>`}
    <div class="columns">
      <section class="card">
        <h2>What is known</h2>
        ${list(known)}
      </section>
      <section class="card ${unknown.length > 0 && 'doubt'}">
        <h2>What is not known</h2>
        ${list(unknown)}
      </section>
    </div>
    <div class="columns">
      <div>
        <section class="card">
          <h2>Identities</h2>
          ${identities(links, details)}
        </section>
        <section class="card">
          <h2>Timeline</h2>
          ${timeline(details)}
        </section>
      </div>
      <div>
        ${effects.map(card)}
        ${isRunning ? html`<p class="notice">Nothing can be decided until the attempt ends.</p>` : decisions}
      </div>
    </div>`;
  return { title: entry.operation, content };
}

export function intentPage(back: string, intent: string, expiresAt: number): Page {
  const content = html`<section class="card message">
    <h1>A new operation is authorized</h1>
    <p>
      Nothing has run yet. The caller must send the same request with a new key and this header:
    </p>
    <p class="notice"><code>${HEADERS.intent}: ${intent}</code></p>
    <p>It works once, until ${time(expiresAt)}. It is not stored, so copy it now.</p>
    <p><a href="${back}">Back to the operation</a></p>
  </section>`;
  return { title: 'Authorized', content };
}

function identities(links: Links, { entry, effects, intents, followers, now }: EntryDetails): Html {
  const link = (id: string, text: string): Html =>
    html`<a href="${links.operation(id)}">${text}</a>`;
  const intent = ({ entryId, spentBy, expiresAt }: IdempotencyIntent): Html => {
    if (entryId !== entry.id)
      return html`Spent one that was issued on ${link(entryId, 'an earlier operation')}`;
    if (spentBy) return html`One was issued, and led to ${link(spentBy, 'a new operation')}`;
    return html`One was issued, and
    ${expiresAt > now ? html`is unspent until ${time(expiresAt)}` : 'lapsed unspent'}`;
  };
  const consequences = [
    ...(entry.reference === null ? [] : [`${entry.reference}, in this app`]),
    ...effects.map(({ name, reference, authority }) => `${reference ?? name}, at ${authority}`),
  ];
  const tries = [
    ...(entry.follows === null
      ? []
      : [link(entry.follows, 'The refused operation before this one')]),
    ...followers.map(({ id }) => link(id, 'The operation that followed this one')),
  ];
  const lines = (values: (Html | string)[], none: string): Html[] =>
    (values.length > 0 ? values : [none]).map((value) => html`<div>${value}</div>`);

  return html`<dl>
    <dt>Key</dt>
    <dd>
      <code>${entry.id}</code>
      <div class="quiet">A hash: the key itself is not kept</div>
    </dd>
    <dt>Business id</dt>
    <dd>${entry.businessId ?? 'None'}${tries.map((other) => html`<div>${other}</div>`)}</dd>
    <dt>Effect</dt>
    <dd>${lines(consequences, 'No reference was recorded')}</dd>
    <dt>Intent</dt>
    <dd>${lines(intents.map(intent), 'None')}</dd>
  </dl>`;
}

function effectFacts(effect: IdempotencyEffect): Html {
  const waitsFor = isInline(effect) ? 'the caller’s retry, or a person' : 'a person';
  const next = effect.dueAt === null ? `None: it waits for ${waitsFor}` : time(effect.dueAt);
  return html`<dl>
    <dt>Authority</dt>
    <dd>${effect.authority}</dd>
    <dt>${isInline(effect) && effect.downstreamKey === null ? 'Key prefix' : 'Effect key'}</dt>
    <dd><code>${effect.downstreamKey ?? effect.id}</code></dd>
    ${
      effect.reference !== null &&
      html`<dt>Reference</dt>
        <dd>${effect.reference}</dd>`
    }
    ${
      !isSettled(effect) &&
      html`<dt>Next try</dt>
        <dd>${next}</dd>`
    }
  </dl>`;
}
