import type { Type } from '@nestjs/common';
import type { MigrationInterface } from 'typeorm';
import { AddIdempotencyCallsAndLinks1798156800003 } from './migrations/add-calls-and-links.migration.js';
import { AddIdempotencyCorrections1798156800004 } from './migrations/add-corrections.migration.js';
import { AddIdempotencyOrigins1798156800008 } from './migrations/add-origins.migration.js';
import { AddIdempotencySequences1798156800006 } from './migrations/add-sequences.migration.js';
import { AddIdempotencyListsAndSearch1798156800007 } from './migrations/add-lists-and-search.migration.js';
import { AddIdempotencySettledCalls1798156800002 } from './migrations/add-settled-calls.migration.js';
import { CreateIdempotencyLedger1798156800001 } from './migrations/create-ledger.migration.js';
import { CreateIdempotencyLeases1798156800005 } from './migrations/create-leases.migration.js';
import { CreateIdempotencyRecords1798156800000 } from './migrations/create-records.migration.js';
import { ownEntities } from './core/dialects/own-entities.js';
import { IdempotencyRecord } from './core/keys/idempotency-record.entity.js';
import { IdempotencyLease } from './core/leases/idempotency-lease.entity.js';
import { LEDGER_ENTITIES } from './ledger/storage/ledger-tables.js';

/** Spread into the data source's `entities`. Without a ledger or effects, the first two are enough. */
export const idempotencyEntities: Type[] = [
  ...ownEntities({ IdempotencyRecord, IdempotencyLease }),
  ...LEDGER_ENTITIES,
];

/** Spread into the data source's `migrations`. They make what `synchronize` would. */
export const idempotencyMigrations: Type<MigrationInterface>[] = [
  CreateIdempotencyRecords1798156800000,
  CreateIdempotencyLedger1798156800001,
  AddIdempotencySettledCalls1798156800002,
  AddIdempotencyCallsAndLinks1798156800003,
  AddIdempotencyCorrections1798156800004,
  CreateIdempotencyLeases1798156800005,
  AddIdempotencySequences1798156800006,
  AddIdempotencyListsAndSearch1798156800007,
  AddIdempotencyOrigins1798156800008,
];
