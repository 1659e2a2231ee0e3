import { isInline, isSettled } from '../../ledger/status/derived-columns.js';
import type { ShownEffect } from '../stories.js';
import { forms, quickForm, type Target } from './forms.js';
import { badge, facts, html, time, type Html } from './html.js';
import type { Links } from './layout.js';
import { badgesOf, STANDINGS } from './standing.js';
import { capitalize, isAnyCall, nameOf, settlerOf } from './words.js';

/** One try of a story, with all that can be decided about it. */
export function tryCard(links: Links, target: Target, tries: Target[]): Html {
  const { entry, effects, offers } = target;
  const checks = tries.flatMap((each) =>
    each.offers
      .filter(({ action }) => action === 'check')
      .map((offer) => quickForm(each, offer, 'Ask the provider first')),
  );
  const checkFirst = checks.length > 0 ? html`<div class="buttons">${checks}</div>` : undefined;
  const own = offers.filter(({ effect, intent }) => effect === undefined && intent === undefined);
  const heading =
    tries.length > 1
      ? html`Try ${tries.indexOf(target) + 1} of ${tries.length} ${badgesOf({ tries: [target] })}`
      : 'The request';

  return html`<section class="card" id="try-${entry.id}">
    <h2>${heading}</h2>
    ${effects.map((effect) => step(target, effect))} ${forms(target, own, checkFirst)}
    <details class="decision technical">
      <summary>Technical details</summary>
      ${technicalDetails(links, target)}
    </details>
  </section>`;
}

function step(target: Target, effect: ShownEffect): Html {
  const { id, state, reference, why, dueAt, correctableUntil } = effect;
  const failure = settlerOf(effect, target) ? 'failed' : 'declined';
  const standings = {
    pending: 'waiting',
    unknown: 'unknown',
    confirmed: 'done',
    failed: failure,
  } as const;
  const [label, tone] = STANDINGS[standings[state]];
  const offers = target.offers.filter((offer) => offer.effect === id);
  const waitsFor = isInline(effect) ? 'the customer’s retry, or for you' : 'you';
  return html`<div class="step">
    <h3>${capitalize(nameOf(effect))} ${badge(label, tone)}</h3>
    ${facts({
      Reference: reference,
      Why: state === 'failed' && why,
      'Next attempt':
        !isSettled(effect) && (dueAt === null ? `None: it waits for ${waitsFor}` : time(dueAt)),
      'Can be corrected':
        offers.some(({ action }) => action === 'correct') &&
        html`Until ${time(correctableUntil ?? 0)}`,
    })}
    ${forms(target, offers)}
  </div>`;
}

function technicalDetails(links: Links, { entry, effects, intents }: Target): Html {
  const code = (text: string | null): Html | false => text !== null && html`<code>${text}</code>`;
  const origin = intents.find(({ spentBy }) => spentBy === entry.id)?.entryId;
  return html`${facts({
    Operation: entry.operation,
    Id: code(entry.id),
    'App’s reference': code(entry.reference),
    'HTTP status': entry.responseStatus,
    'Authorized on':
      origin && html`<a href="${links.operation(origin)}#try-${origin}">An earlier try</a>`,
  })}
  ${effects.map((effect) =>
    facts({
      Step: `“${effect.name}”, at “${effect.authority}”`,
      [isAnyCall(effect) ? 'Its keys start with' : 'Its key']: code(
        effect.downstreamKey ?? effect.id,
      ),
    }),
  )}`;
}
