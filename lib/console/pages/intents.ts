import type { IdempotencyIntent } from '../../ledger/entities/intent.entity.js';
import { isOpenIntent } from '../../ledger/review/intents.js';
import type { IssuedIntent } from '../../ledger/review/reviews.js';
import { HEADERS } from '../../protocol/headers.js';
import { forms, type Target } from './forms.js';
import { badge, html, time, type Html } from './html.js';
import type { Links, Page } from './layout.js';

/** The authorizations that were issued on a story's tries. */
export function intentsCard(links: Links, tries: Target[]): Html | false {
  const items = tries.flatMap((target) =>
    target.intents
      .filter(({ entryId }) => entryId === target.entry.id)
      .map((intent) => item(links, target, intent)),
  );
  return (
    items.length > 0 &&
    html`<section class="card">
      <h2>Authorizations</h2>
      ${items}
    </section>`
  );
}

export function intentPage(back: string, { intent, expiresAt }: IssuedIntent): Page {
  const content = html`<section class="card message">
    <h1>A new operation is authorized</h1>
    <p>
      Nothing has been done or charged yet. The customer can now make the same request once more,
      until ${time(expiresAt.getTime())}.
    </p>
    <p>
      Copy this line now, since it is not shown again. The app that sends the request needs it as a
      header, with a new key.
    </p>
    <p class="notice"><code>${HEADERS.intent}: ${intent}</code></p>
    <p><a href="${back}">Go back</a></p>
  </section>`;
  return { title: 'Authorized', content };
}

function item(links: Links, target: Target, intent: IdempotencyIntent): Html {
  const { id, spentBy, issuedAt, expiresAt } = intent;
  const authorOf = (wanted: string): string | null | undefined =>
    target.decisions.find(({ kind, subject }) => kind === wanted && subject === id)?.author;
  const revoker = authorOf('revoked');
  const isOpen = isOpenIntent(intent, target.now);
  const ended = revoker ? html`${revoker} revoked it on` : html`It ran out on`;
  const fate = spentBy
    ? html`It led to <a href="${links.operation(spentBy)}#try-${spentBy}">a new try</a>.`
    : html`${isOpen ? 'It can be used once, until' : ended} ${time(expiresAt)}.`;
  const state = spentBy ? 'Used' : revoker ? 'Revoked' : 'Expired';

  return html`<div class="step">
    <h3>By ${authorOf('authorized')} ${isOpen ? badge('Open', 'doubt') : badge(state, 'plain')}</h3>
    <p class="quiet">Given on ${time(issuedAt)}. ${fate}</p>
    ${forms(
      target,
      target.offers.filter((offer) => offer.intent === id),
    )}
  </div>`;
}
