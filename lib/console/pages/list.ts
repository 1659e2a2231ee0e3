import type { OperationHistory } from '../../ledger/history/operation-history.js';
import { age, html, time, type Html } from './html.js';
import type { Site } from './layout.js';
import { badgesOf, customerOf, titleOf } from './words.js';

export type ListQuery = Record<string, string | undefined>;

export function listUrl(site: Site, query: ListQuery): string {
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return given.length > 0 ? `${site.home()}?${new URLSearchParams(given).toString()}` : site.home();
}

/** The cells that every list has. */
export function rowOf(site: Site, operation: OperationHistory): Record<string, Html | string> {
  const { id, title, businessId, requests } = operation;
  const notes = [
    title && businessId !== undefined && `${site.idLabelOf(operation.operation)} ${businessId}`,
    requests.length > 1 && `${requests.length} tries`,
  ];
  return {
    What: html`<a href="${site.operation(id)}">${titleOf(site, operation)}</a>
      <small>${notes.filter(Boolean).join(' · ')}</small>`,
    Status: badgesOf(operation),
    Customer: customerOf(operation),
  };
}

export function ageCell(at: Date, now: Date): Html {
  return html`${age(now.getTime() - at.getTime())} <small>${time(at)}</small>`;
}

export function pager(site: Site, query: ListQuery, next: string | undefined): Html {
  const to = (after: string | undefined): string => listUrl(site, { ...query, after });
  return html`<p class="buttons">
    ${query.after && html`<a href="${to(undefined)}">First page</a>`}
    ${next && html`<a rel="next" href="${to(next)}">Next page</a>`}
  </p>`;
}
