import type { BulkAction, BulkResult } from '../../ledger/decisions/bulk-decisions.js';
import type { Overview } from '../../ledger/history/operation-history.js';
import { NO_DEFAULT, reasonInput } from './inputs.js';
import { hidden, html, postForm, type Html } from './html.js';
import type { View } from './layout.js';

type Group = Overview['groups'][number];

const VERBS: Record<BulkAction, string> = {
  check: 'Asked about',
  retry: 'Retried',
  happened: 'Closed',
  dismiss: 'Closed',
};

/** The buttons for all the requests of one status. */
export function bulkForms(view: View, { status, count, actions }: Group, shownAt: Date): Html {
  const fields = hidden({ status, shownAt: shownAt.getTime() });
  const button = (action: BulkAction, label: string): Html =>
    html`<button name="action" value="${action}">${label}</button>`;
  const quick = actions.map(
    (action) =>
      (action === 'check' && button(action, `Ask about all ${count}`)) ||
      (action === 'retry' && button(action, `Retry all ${count}`)),
  );
  if (quick.some(Boolean))
    return postForm(
      view.home(),
      html`${fields}
        <div class="buttons">${quick}</div>`,
    );

  const typed = view.refusal?.typed('status') === status ? view.refusal.typed : undefined;
  const content = html`${NO_DEFAULT}${fields}${reasonInput(typed)}
    <div class="buttons">
      ${button('happened', 'Close those that are done')}
      ${button('dismiss', `Close all ${count} without running them`)}
    </div>`;
  return html`<details ${typed && 'open'}>
    <summary>Close many</summary>
    <p class="quiet">
      The first button asks the provider about whatever is unknown, and closes only what is shown to
      be done. The second leaves open whatever may still be sent.
    </p>
    ${postForm(view.home(), content, `all ${status}`)}
  </details>`;
}

export function bulkReport(action: BulkAction, { results, left }: BulkResult): string {
  const verbs = { done: VERBS[action], skipped: 'Skipped', held_back: 'Held back' };
  const lines = results.map(
    ({ outcome, count, message }) => `${verbs[outcome]} ${count}: ${message}`,
  );
  // First, since a notice that is too long for its cookie loses its end.
  if (left > 0) lines.unshift(`${left} are left. Press the button again to go on with those.`);
  return lines.join(' ') || 'Nothing was left to do.';
}
