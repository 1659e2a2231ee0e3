import type { EffectHistory } from '../../ledger/history/operation-history.js';
import { forms, type FormContext } from './forms.js';
import { badge, facts, html, time, type Html } from './html.js';
import type { Site } from './layout.js';
import { badgesOf, isAnyCall, labelOf, STATUSES } from './words.js';

const STATES: Record<EffectHistory['state'], Parameters<typeof badge>> = {
  pending: STATUSES.waiting,
  unknown: STATUSES.unknown,
  confirmed: ['Went through', 'good'],
  failed: STATUSES.declined,
};

const DENIED = badge('The provider disagrees', 'bad');
const UNCONFIRMED = badge('Not confirmed by the provider', 'doubt');

const EXPLANATIONS = { meant: 'Meant', refunded: 'Refunded' };

/** One try of an operation, with all that can be decided about it. */
export function requestCard(context: FormContext): Html {
  const { request, operation } = context;
  const { id, status, isPaid, explanation, effects, actions } = request;
  const { requests } = operation;
  const own = actions.filter((it) => it.effect === undefined && it.intentId === undefined);
  const heading =
    requests.length > 1
      ? html`Try ${requests.indexOf(request) + 1} of ${requests.length}
        ${badgesOf({ status, timesPaid: Number(isPaid) })}
        ${explanation && badge(EXPLANATIONS[explanation], 'plain')}`
      : 'The request';

  return html`<section class="card" id="try-${id}">
    <h2>${heading}</h2>
    ${effects.map((effect) => effectCard(context, effect))} ${forms(context, own)}
    <details class="decision technical">
      <summary>Details for developers</summary>
      ${technicalDetails(context)}
    </details>
  </section>`;
}

function effectCard(context: FormContext, effect: EffectHistory): Html {
  const { key, state, reference, reason, unverified, correctableUntil, waitsFor } = effect;
  const actions = context.request.actions.filter((it) => it.effect === key);
  return html`<div class="part">
    <h3>
      ${labelOf(effect)} ${badge(...STATES[state])}
      ${waitsFor === 'release' && badge('Held back', 'doubt')}
      ${unverified && (unverified.isDenied ? DENIED : UNCONFIRMED)}
    </h3>
    ${facts({
      Receipt: reference,
      Why: reason,
      'What comes next': whatComesNext(context.view, effect),
      'Can be corrected': correctableUntil && html`Until ${time(correctableUntil)}`,
    })}
    ${forms(context, actions)}
  </div>`;
}

function whatComesNext(site: Site, effect: EffectHistory): Html | string | undefined {
  const { unverified, waitsFor, blockedBy, nextTryAt, call, state } = effect;
  if (unverified?.isAskedAgain)
    return 'Our app keeps asking the provider, and lists this again if the answer differs.';
  if (waitsFor === 'release') return 'It is not sent unless you send it.';
  if (waitsFor === 'person')
    return `It waits for ${call ? 'the customer’s retry, or for ' : ''}you.`;
  if (blockedBy)
    return html`It goes out after <a href="${site.operation(blockedBy)}">the earlier one</a>.`;
  const next = state === 'pending' ? 'send it' : 'go back to the provider';
  return nextTryAt && html`Our app will ${next} on ${time(nextTryAt)}.`;
}

function technicalDetails({ operation, request }: FormContext): Html {
  const code = (text?: string): Html | false => text !== undefined && html`<code>${text}</code>`;
  return html`<p class="quiet">Pass these on if you ask your developers for help.</p>
    ${facts({
      'Name in the code': operation.operation,
      'Request’s id': code(request.id),
      'Id of what it made': code(request.reference),
      'HTTP status': request.responseStatus,
    })}
    ${request.effects.map((effect) =>
      facts({
        Handler: `“${effect.name}”, at “${effect.authority}”`,
        [isAnyCall(effect) ? 'Ids sent to the provider start with' : 'Id sent to the provider']:
          code(effect.call?.downstreamKey ?? effect.key),
      }),
    )}`;
}
