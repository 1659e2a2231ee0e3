import type { DisplayStatus } from '../../ledger/entities/entry.entity.js';
import type { OperationPage, Overview } from '../../ledger/history/operation-history.js';
import { bulkForms } from './bulk-forms.js';
import { age, badge, html, table, time, type Html } from './html.js';
import { feedbackBox, UNDER_WAY, type Page, type View } from './layout.js';
import { ageCell, listUrl, pager, rowOf } from './list.js';
import { capitalize, STATUSES } from './words.js';

export function homePage(
  view: View,
  overview: Overview,
  { operations, next }: OperationPage,
  query: { status?: DisplayStatus; after?: string },
): Page {
  const { total, groups, failing, readAt } = overview;
  const tile = (label: string, count: number, status?: DisplayStatus): Html =>
    html`<a href="${listUrl(view, { status })}" aria-current="${String(status === query.status)}"
      ><b>${count}</b> ${label}</a
    >`;
  const tiles = groups.map(({ status, count }) => tile(STATUSES[status][0], count, status));
  const rows = operations.map((operation) => ({
    ...rowOf(view, operation),
    'Waiting since': ageCell(operation.listedSince ?? readAt, readAt),
  }));
  const none = `Nothing ${total > 0 || query.after ? 'else ' : ''}needs a person.`;

  const content = html`<h1>Needs a person</h1>
    <p class="quiet">Oldest first. What is only waiting to be sent is listed after five minutes.</p>
    ${feedbackBox(view)} ${failing.map(failure)}
    ${total > 0 && html`<nav class="tiles" aria-label="Statuses">${tile('In all', total)}${tiles}</nav>`}
    ${view.canDecide && bulkCard(view, overview)}
    ${operations.some(({ isUnderWay }) => isUnderWay) && UNDER_WAY}
    <div class="card">${rows.length > 0 ? table(rows) : html`<p>${none}</p>`}</div>
    ${pager(view, query, next)}`;
  const state = [groups, failing, operations.map((it) => [it.id, it.status, it.isUnderWay])];
  return { title: 'Needs a person', content, state };
}

function failure({ name, label, since }: Overview['failing'][number]): Html {
  return html`<p class="warning">
    <b>“${label ?? capitalize(name)}” is failing.</b> Its provider has given no answer since
    ${time(since)}. Customers should not try again: once it works, deal with them all below.
  </p>`;
}

function bulkCard(view: View, { groups, readAt }: Overview): Html | false {
  const rows = groups
    .filter(({ actions }) => actions.length > 0)
    .map((group) => ({
      Status: badge(...STATUSES[group.status]),
      'How many': group.count,
      Oldest: age(readAt.getTime() - group.since.getTime()),
      Actions: bulkForms(view, group, readAt),
    }));
  return (
    rows.length > 0 &&
    html`<section class="card">
      <h2>Deal with many at once</h2>
      <p class="quiet">
        These buttons hold back whatever could make a customer pay twice, and say what they did.
      </p>
      ${table(rows)}
    </section>`
  );
}
