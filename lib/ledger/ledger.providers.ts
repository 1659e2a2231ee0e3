import type { Provider } from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../idempotency.options.js';
import { OPTIONS } from '../idempotency.tokens.js';
import { Keyring } from '../keys/keyring.js';
import { EntryRepository } from './storage/entry.repository.js';
import { EntryStatements } from './storage/entry-statements.js';
import { Gaps } from './review/gaps.js';
import { HorizonRepository } from './storage/horizon.repository.js';
import { COMMITMENTS, LedgerClaims } from './claim/ledger-claims.js';
import { LedgerSweep } from './storage/ledger-sweep.js';
import { LedgerTables } from './storage/ledger-tables.js';
import { OperationLedger } from './operation-ledger.js';
import { Intents } from './review/intents.js';
import { ReviewLocks } from './review/review-locks.js';
import { Reviews } from './review/reviews.js';
import { StatusReader } from './status/status.reader.js';

export const ledgerProviders: Provider[] = [
  {
    provide: COMMITMENTS,
    inject: [OPTIONS, Keyring],
    useFactory: (
      { commitmentSecret, fingerprintSecret }: IdempotencyModuleOptions,
      encryption: Keyring,
    ) =>
      commitmentSecret === undefined
        ? encryption
        : new Keyring([commitmentSecret].flat(), 'commitmentSecret', fingerprintSecret),
  },
  EntryRepository,
  EntryStatements,
  Gaps,
  HorizonRepository,
  Intents,
  LedgerClaims,
  LedgerSweep,
  LedgerTables,
  OperationLedger,
  ReviewLocks,
  Reviews,
  StatusReader,
];
