import type { IdempotencyEntry } from '../../ledger/entities/entry.entity.js';
import type { Listing } from '../entry-search.js';
import type { Story } from '../stories.js';
import { age, html, table, time, type Html } from './html.js';
import type { Links } from './layout.js';
import { badgesOf } from './standing.js';

export interface StoryList extends Omit<Listing, 'entries'> {
  readonly stories: Story[];
  readonly now: number;
  /** The cursor of this page, unless it is the first. */
  readonly after?: string;
}

export type ListQuery = Record<string, string | undefined>;

export function accountOf({ account }: IdempotencyEntry): string {
  return account || 'A guest';
}

export function listUrl(links: Links, query: ListQuery): string {
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return given.length > 0
    ? `${links.list()}?${new URLSearchParams(given).toString()}`
    : links.list();
}

export function storyTable(
  links: Links,
  { stories, now }: StoryList,
  by: 'acceptedAt' | 'attentionSince',
): Html {
  const rows = stories.map((story) => {
    const { entry, title, tries } = story;
    const at = entry[by] ?? entry.acceptedAt;
    const notes = [
      !title.startsWith(entry.operation) && entry.operation,
      tries.length > 1 && `${tries.length} tries`,
    ];
    return {
      Operation: html`<a href="${links.operation(entry.id)}">${title}</a>
        <small>${notes.filter(Boolean).join(' · ')}</small>`,
      Status: badgesOf(story),
      Account: accountOf(entry),
      'Business id': entry.businessId ?? '–',
      [by === 'acceptedAt' ? 'Arrived' : 'Waiting since']: html`${age(now - at)}
        <small>${time(at)}</small>`,
    };
  });
  return table(rows);
}

export function pager(links: Links, { after, next }: StoryList, query: ListQuery): Html {
  return html`<p class="buttons">
    ${after && html`<a href="${listUrl(links, query)}">First page</a>`}
    ${next && html`<a rel="next" href="${listUrl(links, { ...query, after: next })}">Next page</a>`}
  </p>`;
}
