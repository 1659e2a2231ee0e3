import { statusOf } from '../../ledger/status/entry-status.js';
import { FILTERS, type Filters, type Listing } from '../entry-search.js';
import { age, badge, html, time, type Html } from './html.js';
import type { Links, Page } from './layout.js';

const LABELS: Required<Filters> = {
  account: 'Account',
  operation: 'Operation',
  key: 'Key',
  businessId: 'Business id',
  reference: 'Effect reference',
};

export function listPage(links: Links, filters: Filters, listing: Listing): Page {
  const { rows, next, now, isFirstPage } = listing;
  const isSearch = Object.keys(filters).length > 0;
  const title = isSearch ? 'Search results' : 'Needs a person';
  const since = isSearch ? 'Accepted' : 'Waiting since';
  const when = (at: number): Html =>
    html`<div>${age(now - at)}</div>
      ${time(at)}`;
  const pageAt = (cursor: Filters & { after?: string }): string =>
    `${links.list()}?${new URLSearchParams(cursor).toString()}`;
  const fields = FILTERS.map(
    (name) =>
      html`<label
        >${LABELS[name]} <input type="search" name="${name}" value="${filters[name]}"
      /></label>`,
  );
  const line = ({ entry, effects }: Listing['rows'][number]): Html =>
    html`<tr>
      <td data-label="Operation">
        <a href="${links.operation(entry.id)}">${entry.operation}</a>
      </td>
      <td data-label="State">${badge(statusOf(entry, effects).state)}</td>
      <td data-label="Account">${entry.account}</td>
      <td data-label="Business id">${entry.businessId ?? '–'}</td>
      <td data-label="${since}">
        <div>${when((isSearch ? null : entry.attentionSince) ?? entry.acceptedAt)}</div>
      </td>
    </tr>`;
  const columns = ['Operation', 'State', 'Account', 'Business id', since];
  const table = html`<table>
    <thead>
      <tr>
        ${columns.map((name) => html`<th scope="col">${name}</th>`)}
      </tr>
    </thead>
    <tbody>
      ${rows.map(line)}
    </tbody>
  </table>`;
  const none = isSearch
    ? 'No entry matches exactly. That does not show that it never ran: it may have no ledger, or be past its retention.'
    : `Nothing ${isFirstPage ? '' : 'else '}needs a person.`;

  const content = html`<h1>${title}</h1>
    <p class="quiet">
      ${isSearch ? 'Exact matches, newest first.' : 'Holds, unknown effects and partial operations, oldest first.'}
    </p>
    <form class="card" role="search" action="${links.list()}">
      ${fields}<button>Search</button>
    </form>
    <div class="card">${rows.length > 0 ? table : html`<p>${none}</p>`}</div>
    <p class="buttons">
      ${!isFirstPage && html`<a href="${pageAt(filters)}">First page</a>`}
      ${next && html`<a rel="next" href="${pageAt({ ...filters, after: next })}">Next page</a>`}
    </p>`;
  return { title, content };
}
