import type { OperationHistory, OperationPage } from '../../ledger/history/operation-history.js';
import type { SearchMatch } from '../../ledger/search/matching.js';
import type { SearchResult } from '../../ledger/search/operation-search.js';
import { html, table, time, type Html } from './html.js';
import type { Page, Site } from './layout.js';
import { ageCell, pager, rowOf } from './list.js';

const NOTHING = html`<p>Nothing matches.</p>
  <p class="quiet">
    Every word must match. Try the number, the customer’s name or the provider’s receipt by itself.
    Finding nothing does not show that it never ran: it may be too old to be kept, or of a kind that
    is not recorded here.
  </p>`;

const TOO_LONG = html`<p>That is too long to search for. Give up to 16 words.</p>`;

export function searchPage(site: Site, text: string, result: SearchResult): Page {
  const rows = result.found.map(({ operation, matches }) => ({
    ...rowOf(site, operation),
    Matched: matches.map((match) => html`<div>${matchOf(site, operation, match)}</div>`),
    Arrived: arrivalOf(operation),
  }));
  const content = html`<h1>Search results</h1>
    <div class="notes">${notesOn(result)}</div>
    <div class="card">
      ${rows.length > 0 ? table(rows) : result.isTooLong ? TOO_LONG : NOTHING}
    </div>`;
  return { title: 'Search results', content, q: text };
}

export function accountPage(
  site: Site,
  account: string,
  after: string | undefined,
  { operations, next }: OperationPage,
): Page {
  const rows = operations.map((it) => ({ ...rowOf(site, it), Arrived: arrivalOf(it) }));
  const content = html`<h1>Customer <bdi>${account}</bdi></h1>
    <p class="quiet">Newest first.</p>
    <div class="card">${rows.length > 0 ? table(rows) : html`<p>Nothing is recorded.</p>`}</div>
    ${pager(site, { account, after }, next)}`;
  return { title: `Customer ${account}`, content };
}

function notesOn({ ignored, isPartial, limit }: SearchResult): (Html | false | undefined)[] {
  const words = ignored.map((word) => `“${word}”`).join(', ');
  return [
    words !== '' &&
      html`<p class="warning">
        Ignored ${words}, which nothing matches. Make sure that this is the right customer.
      </p>`,
    isPartial &&
      html`<p class="warning">
        There may be more than are shown. Add a number or a name to narrow the search.
      </p>`,
    limit?.cause === 'encrypted' &&
      html`<p class="quiet">
        Titles are encrypted, so they were searched only back to ${time(limit.since)}. Find anything
        older by its number, its receipt or the customer’s account.
      </p>`,
    limit?.cause === 'not_indexed' &&
      html`<p class="quiet">
        What arrived before ${time(limit.since)} is still being prepared for search. Until then,
        find it by its exact number, receipt or account.
      </p>`,
  ];
}

function matchOf(site: Site, { operation }: OperationHistory, { field, value }: SearchMatch): Html {
  const labels: Record<SearchMatch['field'], string> = {
    businessId: site.idLabelOf(operation),
    reference: 'Receipt',
    id: 'Technical id',
    account: 'Customer',
    title: 'Title',
    operation: 'Kind',
  };
  return html`${labels[field]} <mark>${value}</mark>`;
}

function arrivalOf({ id, requests, readAt }: OperationHistory): Html {
  return ageCell(requests.find((request) => request.id === id)?.recordedAt ?? readAt, readAt);
}
