import type { Provider } from '@nestjs/common';
import { actionProviders } from './actions/action.providers.js';
import { ConsoleRoutes } from './console.routes.js';
import { ConsoleViews } from './console.views.js';
import { EntrySearch } from './entry-search.js';
import { Stories } from './stories.js';

export const consoleProviders: Provider[] = [
  ...actionProviders,
  EntrySearch,
  Stories,
  ConsoleViews,
  ConsoleRoutes,
];
