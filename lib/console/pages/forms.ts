import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { mayNeverHaveRun, newIntent } from '../../ledger/review/reviews.js';
import { isInline, isSettled } from '../../ledger/status/derived-columns.js';
import type { Action } from '../actions.js';
import { MAX_REASON, MAX_REFERENCE } from '../console-request.js';
import type { EntryDetails } from '../entry-search.js';
import { html, type Html } from './html.js';

/** Where forms are posted, and the entry's state when they were rendered, to detect a stale form. */
export interface Target {
  readonly url: string;
  readonly version: number;
  readonly states: string;
}

export interface AvailableActions {
  canCheck(effect: IdempotencyEffect): boolean;
  canRetry(effect: IdempotencyEffect, now: number): boolean;
}

const REASON = html`<label
  >Reason <input type="text" name="reason" required autocomplete="off" maxlength="${MAX_REASON}"
/></label>`;

const REFERENCE = html`<label
  >Reference, if it happened
  <input type="text" name="reference" autocomplete="off" maxlength="${MAX_REFERENCE}"
/></label>`;

const ANY_CALL = html`<p>
  This stands for every key that starts with the prefix. If any of them was acted on, it happened.
</p>`;

/** Enter in a field presses the first button, and no decision should be made by default. */
const NO_DEFAULT = html`<button disabled hidden></button>`;

function hidden(name: string, value: string | number): Html {
  return html`<input type="hidden" name="${name}" value="${value}" />`;
}

function button(action: Action, text: string): Html {
  return html`<button name="action" value="${action}">${text}</button>`;
}

function form({ url, version, states }: Target, content: Html): Html {
  return html`<form method="post" action="${url}" enctype="text/plain">
    ${hidden('version', version)}${hidden('states', states)}${content}
  </form>`;
}

export function effectForms(
  target: Target,
  effect: IdempotencyEffect,
  available: AvailableActions,
  now: number,
): Html | false {
  const subject = hidden('effect', effect.id);
  if (isSettled(effect)) {
    const retry = html`${subject}
      <div class="buttons safe">${button('retry', 'Retry: update this app')}</div>
      <p class="quiet">This sends nothing to ${effect.authority}.</p>`;
    return available.canRetry(effect, now) && form(target, retry);
  }
  const safe = [
    available.canCheck(effect) && button('check', 'Check with the authority'),
    available.canRetry(effect, now) && button('retry', 'Retry: same operation'),
  ].filter(Boolean);
  return html`${
      safe.length > 0 &&
      form(
        target,
        html`${subject}
          <div class="buttons safe">${safe}</div>
          <p class="quiet">
            ${safe.length > 1 ? 'Neither can' : 'This cannot'} cause a second effect.
          </p>`,
      )
    }
    <details>
      <summary>Settle it from what you have found at ${effect.authority}</summary>
      ${form(
        target,
        html`${subject}${NO_DEFAULT}
          <p>Settling is final, and sends nothing.</p>
          ${isInline(effect) && effect.downstreamKey === null && ANY_CALL} ${REASON} ${REFERENCE}
          <div class="buttons">
            ${button('confirm', 'Settle: it happened')}
            ${button('fail', 'Settle: it did not happen')}
          </div>`,
      )}
    </details>`;
}

export function reviewForm(target: Target, { entry, effects }: EntryDetails): Html {
  // The ledger takes a person's reference only for what it could not know itself.
  const takesReference =
    entry.local === 'unknown' ||
    effects.filter((effect) => isInline(effect) && !isSettled(effect)).length === 1;
  return html`<section class="card">
    <h2>Close the review</h2>
    <p>Either answer is final, and runs nothing. The same request will not be run afterwards.</p>
    ${form(
      target,
      html`${NO_DEFAULT}${REASON}${takesReference && REFERENCE}
        <div class="buttons">
          ${button('happened', 'Settle: already happened')}
          ${button('dismiss', 'Dismiss: do not run it')}
        </div>`,
    )}
  </section>`;
}

export function allowForm(target: Target, { entry }: EntryDetails): Html | false {
  return (
    mayNeverHaveRun(entry) &&
    html`<section class="card">
      <h2>Let it run</h2>
      <p>
        If you have found that this request never ran, it can run when the caller sends it again. If
        it did run, that <strong>may cause a second effect</strong>.
      </p>
      ${form(target, html`${NO_DEFAULT}${REASON}${button('allow', 'It never ran: let it run')}`)}
    </section>`
  );
}

/** The intent is generated into the form, so that a second click shows the same one. */
export function authorizeForm(target: Target): Html {
  return html`<section class="card apart">
    <h2>Authorize a new operation</h2>
    <p>
      This is not a retry. It lets the same request act once more under a new key, so it
      <strong>may cause a second effect</strong>, such as a second charge.
    </p>
    ${form(
      target,
      html`${hidden('intent', newIntent())}${NO_DEFAULT}${REASON}
        <label class="confirmation"
          ><input type="checkbox" name="confirmed" value="yes" required /> I understand that this
          may cause a second effect</label
        >
        ${button('authorize', 'Authorize a new operation')}`,
    )}
  </section>`;
}
