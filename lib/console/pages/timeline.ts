import type { DecisionKind } from '../../ledger/entities/decision.entity.js';
import type { EntryDetails } from '../entry-search.js';
import { html, time, type Html } from './html.js';

const DECISIONS: Record<DecisionKind, string> = {
  held: 'Held for review',
  resumed: 'Run again, under the same downstream keys',
  admitted: 'Run under its own key',
  followed: 'Run because an earlier operation with this business id was refused',
  never_ran: 'Settled as never run',
  happened: 'Settled as already happened',
  dismissed: 'Dismissed',
  authorized: 'A new operation was authorized',
  released: 'Its resource was released',
  effect_confirmed: 'settled as happened',
  effect_failed: 'settled as not happened',
  effect_checked: 'checked with its authority',
  effect_retried: 'retried',
};

export function timeline({ entry, effects, decisions }: EntryDetails): Html {
  const events: [
    at: number | null,
    text: string,
    author?: string | null,
    reason?: string | null,
  ][] = [];
  if (entry.local !== 'unknown' && entry.responseStatus !== null) {
    events.push([entry.acceptedAt, `Accepted, and answered with status ${entry.responseStatus}`]);
  } else if (entry.local === 'unfinished' && entry.hold !== 'never_ran') {
    events.push([entry.acceptedAt, 'Accepted']);
  }

  for (const { id, name, authority, state, firstSentAt, lastSentAt, settledAt } of effects) {
    events.push([firstSentAt, `“${name}”: first try at ${authority}`]);
    if (lastSentAt !== firstSentAt)
      events.push([lastSentAt, `“${name}”: latest try at ${authority}`]);
    const wasDecided = decisions.some(
      ({ subject, kind }) => subject === id && kind === `effect_${state}`,
    );
    if (!wasDecided) events.push([settledAt, `“${name}”: ${state}`]);
  }

  for (const { kind, subject, author, reason, decidedAt } of decisions) {
    const effect = effects.find(({ id }) => id === subject);
    const what = effect ? `“${effect.name}”: ${DECISIONS[kind]}` : DECISIONS[kind];
    events.push([decidedAt, what, author, reason]);
  }

  const items = events
    .flatMap(([at, ...rest]) => (at === null ? [] : [[at, ...rest] as const]))
    .sort(([a], [b]) => a - b)
    .map(
      ([at, text, author, reason]) =>
        html`<li>
          ${time(at)}
          <div>${text}${author && html` by <b>${author}</b>`}</div>
          ${reason && html`<div class="quiet">${reason}</div>`}
        </li>`,
    );
  return html`<ol class="timeline">
    ${items}
  </ol>`;
}
