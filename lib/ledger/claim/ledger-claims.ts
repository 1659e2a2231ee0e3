import { Inject, Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { Database } from '../../storage/database.js';
import type { Run } from '../../keys/claim-result.js';
import type { Claim, KeyClaim } from '../../keys/claim.js';
import { Keyring } from '../../keys/keyring.js';
import type { Delivery } from '../../operation/delivery.js';
import { OperationRegistry } from '../../operation/operation.registry.js';
import type { EntryDraft } from './entry-draft.js';
import { EntryStatements } from '../storage/entry-statements.js';
import { HorizonRepository } from '../storage/horizon.repository.js';
import { LedgerClaim, LedgerRun, type LedgerStores } from './ledger-claim.js';
import { LedgerTables } from '../storage/ledger-tables.js';

/** The keyring that hashes an entry's parameters. Entries outlive the secrets of responses. */
export const COMMITMENTS = Symbol('commitments');

/** Extends a key's claim with the ledger, for the operations that have one. */
@Injectable()
export class LedgerClaims implements OnModuleInit {
  private readonly logger = new Logger('Idempotency');
  private readonly drafts = new WeakMap<Delivery, EntryDraft>();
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
    const { dialect } = database;
    this.stores = { dialect, tables, statements, horizons, commitments, keyring };
  }

  /** A failure is only logged: the app may migrate later, and a first delivery does the same. */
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

  extend(key: KeyClaim, delivery: Delivery): Claim {
    const { ledger, name } = delivery.operation;
    if (!ledger) return key;
    this.stores.tables.assertExist(`Operation "${name}"`);
    return new LedgerClaim(key, delivery, ledger, this.stores);
  }

  /** Notes which entry the delivery's handler will be adding to. */
  adopt(delivery: Delivery, run: Run): void {
    if (run instanceof LedgerRun) this.drafts.set(delivery, run.draft);
  }

  /** The entry that the delivery's attempt is writing. */
  draftOf(delivery: Delivery | undefined): EntryDraft | undefined {
    return delivery && this.drafts.get(delivery);
  }
}
