import { Logger } from '@nestjs/common';
import { inspect } from 'node:util';
import type { IdempotencyModuleOptions } from '../idempotency.options.js';
import { resolveOperation } from './operation.js';
import { MODULE_OPTIONS, unknownOptions } from './option-names.js';
import { callback, oneOf } from './option-values.js';

const OWNER = 'IdempotencyModule';

/** Checks the options that no provider checks as it reads them. */
export function checkModuleOptions(options: IdempotencyModuleOptions): void {
  for (const warning of unknownOptions(options, MODULE_OPTIONS, OWNER)) {
    new Logger('Idempotency').warn(warning);
  }
  // A bad default is the module's mistake, whether or not a method inherits it.
  resolveOperation({ name: 'defaults', options, owner: OWNER }, {});

  const { everyRoute, docsUrl, dataSource = 'default' } = options;
  oneOf(everyRoute ?? false, [true, false], `"everyRoute" of ${OWNER}`);
  callback(options.formatProblem, `"formatProblem" of ${OWNER}`);
  if (typeof (docsUrl ?? '') !== 'string') {
    throw new Error(`"docsUrl" of ${OWNER} is ${inspect(docsUrl)}. Give a URL as a string.`);
  }
  if (typeof dataSource !== 'string' && !dataSource?.driver) {
    throw new Error(`"dataSource" of ${OWNER} is not a data source. Give one, or its name.`);
  }
}
