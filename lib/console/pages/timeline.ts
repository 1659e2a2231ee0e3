import type { IdempotencyDecision } from '../../ledger/entities/decision.entity.js';
import { DECIDED } from '../actions/messages.js';
import type { EntryDetails, ShownEffect } from '../stories.js';
import { html, time, type Html } from './html.js';
import { capitalize, nameOf, providerOf, sentenceFor } from './words.js';

interface Event {
  readonly at: number | null;
  readonly text: string | Html;
  /** The step that it is about, where the text does not say. */
  readonly about?: string;
  readonly reason?: string | null;
}

/** Every try of a story, oldest first. */
export function timeline(tries: readonly EntryDetails[]): Html {
  const events = tries.flatMap((details, index) =>
    eventsOf(details).flatMap(({ at, ...event }) =>
      at === null ? [] : { ...event, at, label: tries.length > 1 && `Try ${index + 1}` },
    ),
  );
  const items = events
    .sort((a, b) => a.at - b.at)
    .map(
      ({ at, text, about, reason, label }) =>
        html`<li>
          <div>${text}</div>
          ${reason && html`<div class="reason">${reason}</div>`}
          <small>${time(at)}${[label, about].map((note) => note && ` · ${note}`)}</small>
        </li>`,
    );
  return html`<ol class="timeline">
    ${items}
  </ol>`;
}

function eventsOf(details: EntryDetails): Event[] {
  const { entry, effects, decisions } = details;
  // If a hold created the entry, `acceptedAt` is the time of the hold.
  const wasSeen =
    entry.local === 'unfinished' ? entry.hold !== 'never_ran' : entry.responseStatus !== null;
  return [
    { at: wasSeen ? entry.acceptedAt : null, text: 'The request arrived.' },
    ...effects.flatMap((effect) => eventsOfEffect(effect, details)),
    ...decisions
      .filter(({ kind }) => kind !== 'followed')
      .map((decision) => eventOfDecision(decision, details)),
  ];
}

function eventsOfEffect(effect: ShownEffect, details: EntryDetails): Event[] {
  const { id, state, firstSentAt, lastSentAt, settledAt } = effect;
  const sent = capitalize(`${nameOf(effect)} was sent`);
  const wasDecided = details.decisions.some(
    ({ subject, kind, decidedAt }) =>
      subject === id && kind === `effect_${state}` && decidedAt >= (settledAt ?? 0),
  );
  return [
    { at: firstSentAt, text: `${sent} to ${providerOf(effect)}.` },
    {
      at: lastSentAt === firstSentAt ? null : lastSentAt,
      text: `${sent} again, which cannot make it happen twice.`,
    },
    { at: wasDecided ? null : settledAt, text: sentenceFor(effect, details) },
  ];
}

function eventOfDecision(decision: IdempotencyDecision, { effects }: EntryDetails): Event {
  const { kind, subject, author, reason, decidedAt } = decision;
  const effect = effects.find(({ id }) => id === subject);
  const isReported = effect && (kind === 'effect_confirmed' || kind === 'effect_failed');
  const system = isReported ? capitalize(providerOf(effect)) : 'The app';
  return {
    at: decidedAt,
    text: html`${author ? html`<b>${author}</b>` : system} ${DECIDED[kind]}.`,
    about: effect && capitalize(nameOf(effect)),
    // A hold's reason is written for developers, and the summary says it in plain words.
    reason: kind === 'held' ? null : reason,
  };
}
