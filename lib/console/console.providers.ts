import type { Provider } from '@nestjs/common';
import { ConsolePages } from './console.pages.js';
import { ConsoleRoutes } from './console.routes.js';

export const consoleProviders: Provider[] = [ConsolePages, ConsoleRoutes];
