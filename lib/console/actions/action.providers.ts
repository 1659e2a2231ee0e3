import type { Provider } from '@nestjs/common';
import { Actions } from './actions.js';
import { Backlog } from './backlog.js';
import { Cases } from './cases.js';
import { Settlements } from './settlements.js';

export const actionProviders: Provider[] = [Actions, Backlog, Cases, Settlements];
