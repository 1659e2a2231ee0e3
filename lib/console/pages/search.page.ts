import { FILTERS, type Filters } from '../entry-search.js';
import { hidden, html } from './html.js';
import type { Links, Page } from './layout.js';
import { pager, storyTable, type StoryList } from './list.js';

const LABELS: Required<Filters> = {
  account: 'Account',
  operation: 'Operation',
  key: 'Key',
  businessId: 'Business id',
  reference: 'Reference',
};

const NOTHING = html`<p>Nothing matches.</p>
  <p class="quiet">
    Try the order’s number, the customer’s account or the provider’s reference, in full. Finding
    nothing does not show that it never ran: it may be too old to be kept, or of a kind that is not
    recorded here.
  </p>`;

const TOO_MANY = html`<p class="warning">
  Too many have this id to show them all. Add the customer’s account to the search.
</p>`;

export function searchPage(links: Links, list: StoryList, query: Filters & { q?: string }): Page {
  const { q } = query;
  const fields = FILTERS.map(
    (name) =>
      html`<label
        >${LABELS[name]} <input type="text" name="${name}" value="${query[name]}"
      /></label>`,
  );
  const content = html`<h1>Search results</h1>
    <details class="filters" ${FILTERS.some((name) => query[name]) && 'open'}>
      <summary>Exact filters</summary>
      <form class="card" action="${links.list()}">
        ${hidden({ q })}${fields}<button>Filter</button>
      </form>
    </details>
    ${list.isPartial && TOO_MANY}
    <div class="card">
      ${list.stories.length > 0 ? storyTable(links, list, 'acceptedAt') : NOTHING}
    </div>
    ${pager(links, list, query)}`;
  return { title: 'Search results', content, q };
}
