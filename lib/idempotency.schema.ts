import type { Type } from '@nestjs/common';
import type { MigrationInterface } from 'typeorm';
import { AddIdempotencyCallsAndLinks1798156800003 } from './database/migrations/add-calls-and-links.migration.js';
import { AddIdempotencyCorrections1798156800004 } from './database/migrations/add-corrections.migration.js';
import { AddIdempotencySettledCalls1798156800002 } from './database/migrations/add-settled-calls.migration.js';
import { CreateIdempotencyLedger1798156800001 } from './database/migrations/create-ledger.migration.js';
import { CreateIdempotencyRecords1798156800000 } from './database/migrations/create-records.migration.js';
import { ownEntities } from './database/own-entities.js';
import { IdempotencyRecord } from './keys/idempotency-record.entity.js';
import { LEDGER_ENTITIES } from './ledger/storage/ledger-tables.js';

/** Spread into the data source's `entities`. Without a ledger, `IdempotencyRecord` is enough. */
export const idempotencyEntities: Type[] = [
  ...ownEntities({ IdempotencyRecord }),
  ...LEDGER_ENTITIES,
];

/** Spread into the data source's `migrations`. They make what `synchronize` would. */
export const idempotencyMigrations: Type<MigrationInterface>[] = [
  CreateIdempotencyRecords1798156800000,
  CreateIdempotencyLedger1798156800001,
  AddIdempotencySettledCalls1798156800002,
  AddIdempotencyCallsAndLinks1798156800003,
  AddIdempotencyCorrections1798156800004,
];
