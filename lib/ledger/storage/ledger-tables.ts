import { Injectable } from '@nestjs/common';
import { Database } from '../../storage/database.js';
import { ownEntities } from '../../database/own-entities.js';
import type { Table } from '../../database/table.js';
import { IdempotencyDecision } from '../entities/decision.entity.js';
import { IdempotencyEffect } from '../entities/effect.entity.js';
import { IdempotencyEntry } from '../entities/entry.entity.js';
import { IdempotencyGap } from '../entities/gap.entity.js';
import { IdempotencyHorizon } from '../entities/horizon.entity.js';
import { IdempotencyIntent } from '../entities/intent.entity.js';

export const LEDGER_ENTITIES = ownEntities({
  IdempotencyEntry,
  IdempotencyEffect,
  IdempotencyIntent,
  IdempotencyDecision,
  IdempotencyHorizon,
  IdempotencyGap,
});

export interface Tables {
  readonly entries: Table<IdempotencyEntry>;
  readonly effects: Table<IdempotencyEffect>;
  readonly intents: Table<IdempotencyIntent>;
  readonly decisions: Table<IdempotencyDecision>;
  readonly horizons: Table<IdempotencyHorizon>;
  readonly gaps: Table<IdempotencyGap>;
}

/** The ledger's tables, which an app that uses no ledger need not have. */
@Injectable()
export class LedgerTables {
  readonly exist: boolean;
  private tables?: Tables;
  /** The first thing that was found to need the ledger. */
  private user?: string;

  constructor(private readonly database: Database) {
    this.exist = LEDGER_ENTITIES.every((entity) => database.has(entity));
  }

  get all(): Tables {
    return (this.tables ??= {
      entries: this.database.table(IdempotencyEntry, 'entry'),
      effects: this.database.table(IdempotencyEffect, 'effect'),
      intents: this.database.table(IdempotencyIntent, 'intent'),
      decisions: this.database.table(IdempotencyDecision, 'decision'),
      horizons: this.database.table(IdempotencyHorizon, 'horizon'),
      gaps: this.database.table(IdempotencyGap, 'gap'),
    });
  }

  /** `user` names what needs the ledger, for the error. */
  assertExist(user: string): void {
    this.user ??= user;
    if (this.exist) return;
    throw new Error(
      `${user} needs the ledger, but data source "${this.database.name}" lacks its entities, so ` +
        `no entry can be stored. Add ...idempotencyEntities to its entities.`,
    );
  }

  /** Rejects if the app needs the ledger, and its tables are those of an earlier version. */
  async assertMigrated(): Promise<void> {
    if (!this.user) return;
    // An app that has no tables yet may create them after its boot.
    if ((await this.isMigrated()) || !(await this.has('id'))) return;
    throw new Error(
      `${this.user} needs the ledger, but its tables in data source "${this.database.name}" are ` +
        `from an earlier version, so no effect can be stored or read. Add ` +
        `...idempotencyMigrations to its migrations, and run them before the app starts.`,
    );
  }

  /** An app that uses no ledger may list its entities, and yet have old tables or none. */
  async isMigrated(): Promise<boolean> {
    return this.exist && this.has('correctableUntil');
  }

  get isUsed(): boolean {
    return this.user !== undefined;
  }

  private has(property: keyof IdempotencyEffect): Promise<boolean> {
    return this.database.select(this.all.effects.select([property]).where('1 = 0')).then(
      () => true,
      () => false,
    );
  }
}
