import { Inject, Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { Database } from '../../core/database/database.js';
import type { Attempt } from '../../core/attempt/attempt.js';
import type { ClaimPolicies, ClaimPolicy } from '../../core/keys/claim-policy.js';
import type { KeyPolicy } from '../../core/keys/key-policy.js';
import { Keyring } from '../../core/keys/keyring.js';
import type { Delivery } from '../../core/operation/delivery.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import type { EntryDraft } from './entry-draft.js';
import { EntryStatements } from '../storage/entry-statements.js';
import { HorizonRepository } from '../storage/horizon.repository.js';
import { LedgerPolicy, LedgerRun, type LedgerStores } from './ledger-policy.js';
import { LedgerTables } from '../storage/ledger-tables.js';

/** The keyring that hashes an entry's parameters. Entries outlive the secrets of responses. */
export const COMMITMENTS = Symbol('commitments');

/** Extends a key's policy with the ledger, for the operations that have one. */
@Injectable()
export class LedgerPolicies implements ClaimPolicies<KeyPolicy>, OnModuleInit {
  private readonly logger = new Logger('Idempotency');
  private readonly stores: LedgerStores;

  constructor(
    private readonly database: Database,
    private readonly operations: OperationRegistry,
    tables: LedgerTables,
    statements: EntryStatements,
    horizons: HorizonRepository,
    @Inject(COMMITMENTS) commitments: Keyring,
    keyring: Keyring,
  ) {
    this.stores = { tables, statements, horizons, commitments, keyring };
  }

  /** A failure is only logged: the check of the schema follows, and a first delivery does the same. */
  async onModuleInit(): Promise<void> {
    const declared = this.operations.all().flatMap(({ name, ledger }) => (ledger ? [name] : []));
    for (const name of declared) this.stores.tables.assertExist(`Operation "${name}"`);
    try {
      for (const name of declared) await this.database.query(this.stores.horizons.start(name));
    } catch (error) {
      this.logger.warn(
        `The ledger is not ready. Have its migrations run? ${(error as Error).message}`,
      );
    }
  }

  extend(key: KeyPolicy, delivery: Delivery): ClaimPolicy {
    const { ledger, name } = delivery.operation;
    if (!ledger) return key;
    this.stores.tables.assertExist(`Operation "${name}"`);
    return new LedgerPolicy(key, delivery, ledger, this.stores);
  }
}

/** The entry that the attempt is writing. */
export function draftOf({ accepted }: Attempt): EntryDraft | undefined {
  return accepted?.run instanceof LedgerRun ? accepted.run.draft : undefined;
}
