import { Inject, Injectable } from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { Database } from '../storage/database.js';
import { RouteMounter } from '../transports/http/routes/route-mounter.js';
import { Actions } from './actions/actions.js';
import { Backlog } from './actions/backlog.js';
import type { Fields } from './actions/command.js';
import { seenOf } from './actions/stale-forms.js';
import { CAUSES } from './causes.js';
import { EntrySearch, FILTERS, type Filters } from './entry-search.js';
import { homePage } from './pages/home.page.js';
import type { Feedback, Links, Page } from './pages/layout.js';
import { searchPage } from './pages/search.page.js';
import { storyPage } from './pages/story.page.js';
import { Stories } from './stories.js';

/** Reads what each page shows. */
@Injectable()
export class ConsoleViews {
  readonly links: Links;

  constructor(
    @Inject(OPTIONS) options: IdempotencyModuleOptions,
    mounter: RouteMounter,
    private readonly database: Database,
    private readonly search: EntrySearch,
    private readonly stories: Stories,
    private readonly actions: Actions,
    private readonly backlog: Backlog,
  ) {
    const base = options.console?.path ?? '';
    this.links = {
      list: () => mounter.urlOf(base),
      operation: (id) => mounter.urlOf(base, 'operations', id),
    };
  }

  /** The results of a search, or without one, what needs a person. */
  async list(query: Fields, feedback: Feedback): Promise<Page> {
    const { search, stories, links } = this;
    const given = FILTERS.map((name) => [name, query(name)]).filter(([, value]) => value);
    const filters = Object.fromEntries(given) as Filters;
    const [q, after] = [query('q'), query('after')];
    const now = await this.database.now();

    if (q || given.length > 0) {
      const found = await (q ? search.search(q, filters, after) : search.filter(filters, after));
      const list = { ...found, stories: await stories.of(found.entries, now), now, after };
      return searchPage(links, list, { q, ...filters });
    }
    const cause = CAUSES.find((each) => each === query('cause'));
    const found = await search.waiting(now, cause, after);
    const list = { ...found, stories: await stories.of(found.entries, now), now, after };
    const overview = {
      counts: await search.count(now),
      groups: await this.backlog.groups(),
      cause,
    };
    return homePage(links, list, overview, feedback);
  }

  async story(entryId: string, feedback: Feedback): Promise<Page | undefined> {
    const story = await this.stories.open(entryId);
    if (!story) return undefined;
    const tries = story.tries.map((details) => {
      const others = story.tries.filter((other) => other !== details);
      const offers = details.isRunning ? [] : this.actions.offers(details, others);
      return { ...details, offers, seen: seenOf({ ...details, others }) };
    });
    return storyPage(this.links, { ...story, tries }, feedback);
  }
}
