import { DECIDED } from '../../ledger/decisions/messages.js';
import type {
  Decision,
  EffectHistory,
  RequestHistory,
} from '../../ledger/history/operation-history.js';
import { html, time, type Html } from './html.js';
import { capitalize, labelOf, nameOf, providerOf, sentenceFor } from './words.js';

interface Event {
  readonly at?: Date;
  readonly text: string | Html;
  /** The effect that it is about, where the text does not say. */
  readonly about?: string;
  readonly reason?: string;
}

/** All that happened to an operation's requests, oldest first. */
export function timeline(requests: readonly RequestHistory[]): Html {
  const events = requests.flatMap((request, index) =>
    eventsOf(request).flatMap(({ at, ...event }) =>
      at ? { ...event, at, label: requests.length > 1 && `Try ${index + 1}` } : [],
    ),
  );
  const items = events
    .sort((a, b) => a.at.getTime() - b.at.getTime())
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

function eventsOf({ acceptedAt, effects, decisions }: RequestHistory): Event[] {
  return [
    { at: acceptedAt, text: 'The request arrived.' },
    ...effects.flatMap((effect) => eventsOfEffect(effect, decisions)),
    ...decisions
      .filter(({ kind }) => kind !== 'followed')
      .map((decision) => eventOfDecision(decision, effects)),
  ];
}

function eventsOfEffect(effect: EffectHistory, decisions: Decision[]): Event[] {
  const { key, state, firstSentAt, lastSentAt, settledAt } = effect;
  const sent = capitalize(`${nameOf(effect)} was sent`);
  const wasDecided = decisions.some(
    (it) => it.effect === key && it.kind === `effect_${state}` && it.at >= (settledAt ?? it.at),
  );
  const wasRepeated = lastSentAt?.getTime() !== firstSentAt?.getTime();
  return [
    { at: firstSentAt, text: `${sent} to ${providerOf(effect)}.` },
    {
      at: wasRepeated ? lastSentAt : undefined,
      text: `${sent} again, which cannot make it happen twice.`,
    },
    { at: wasDecided ? undefined : settledAt, text: sentenceFor(effect) },
  ];
}

function eventOfDecision(decision: Decision, effects: EffectHistory[]): Event {
  const { kind, by, reason, at } = decision;
  const effect = effects.find(({ key }) => key === decision.effect);
  const isReported = effect && (kind === 'effect_confirmed' || kind === 'effect_failed');
  const system = isReported ? capitalize(providerOf(effect)) : 'Our app';
  return {
    at,
    text: html`${by ? html`<b>${by}</b>` : system} ${DECIDED[kind]}.`,
    about: effect && labelOf(effect),
    // A hold's reason is written for developers, and the summary says it in plain words.
    reason: kind === 'held' ? undefined : reason,
  };
}
