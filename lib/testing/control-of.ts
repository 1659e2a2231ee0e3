import type { INestApplicationContext } from '@nestjs/common';
import { providerOf } from '../core/discovery/list-routes.js';
import { TEST_CONTROL } from '../core/idempotency.tokens.js';
import type { TestControl } from './test-control.js';

export function controlOf(app: Pick<INestApplicationContext, 'get'>): TestControl {
  return providerOf<TestControl>(app, TEST_CONTROL);
}
