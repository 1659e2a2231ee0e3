import type { Provider } from '@nestjs/common';
import type { IdempotencyModuleOptions } from '../core/idempotency.options.js';
import { OPTIONS } from '../core/idempotency.tokens.js';
import { CLAIM_POLICIES } from '../core/keys/claim-policy.js';
import { Keyring } from '../core/keys/keyring.js';
import { EffectSequences } from './storage/effect-sequences.js';
import { EntryRepository } from './storage/entry.repository.js';
import { EntryStatements } from './storage/entry-statements.js';
import { Erasure } from './erasure.js';
import { Gaps } from './review/gaps.js';
import { HorizonRepository } from './storage/horizon.repository.js';
import { COMMITMENTS, LedgerPolicies } from './claim/ledger-policies.js';
import { LedgerSweep } from './storage/ledger-sweep.js';
import { LedgerTables } from './storage/ledger-tables.js';
import { OperationLedger } from './operation-ledger.js';
import { BulkDecisions } from './decisions/bulk-decisions.js';
import { Decisions } from './decisions/decisions.js';
import { EffectDecisions } from './decisions/effect-decisions.js';
import { Intents } from './decisions/intents.js';
import { References } from './decisions/references.js';
import { Reversals } from './decisions/reversals.js';
import { ReviewDecisions } from './decisions/review-decisions.js';
import { AttentionList } from './history/attention-list.js';
import { HistoryReader } from './history/history.reader.js';
import { HistoryRepository } from './history/history.repository.js';
import { OperationEntries } from './history/operation-entries.js';
import { Candidates } from './search/candidates.js';
import { OperationSearch } from './search/operation-search.js';
import { SearchIndex } from './search/search-index.js';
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
  AttentionList,
  BulkDecisions,
  Candidates,
  Decisions,
  EffectDecisions,
  EffectSequences,
  EntryRepository,
  EntryStatements,
  Erasure,
  Gaps,
  HistoryReader,
  HistoryRepository,
  HorizonRepository,
  Intents,
  LedgerPolicies,
  { provide: CLAIM_POLICIES, useExisting: LedgerPolicies },
  LedgerSweep,
  LedgerTables,
  OperationEntries,
  OperationLedger,
  OperationSearch,
  References,
  Reversals,
  ReviewDecisions,
  ReviewLocks,
  Reviews,
  SearchIndex,
  StatusReader,
];
