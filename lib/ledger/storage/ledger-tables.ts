import { Injectable } from '@nestjs/common';
import { Database } from '../../core/database/database.js';
import { ownEntities } from '../../core/dialects/own-entities.js';
import type { Table } from '../../core/dialects/table.js';
import { IdempotencyDecision } from '../entities/decision.entity.js';
import { IdempotencyEffect } from '../entities/effect.entity.js';
import { IdempotencyEntry } from '../entities/entry.entity.js';
import { IdempotencyGap } from '../entities/gap.entity.js';
import { IdempotencyHorizon } from '../entities/horizon.entity.js';
import { IdempotencyIntent } from '../entities/intent.entity.js';
import { IdempotencySearchTerm } from '../entities/search-term.entity.js';
import { IdempotencySequence } from '../entities/sequence.entity.js';

export const LEDGER_ENTITIES = ownEntities({
  IdempotencyEntry,
  IdempotencyEffect,
  IdempotencyIntent,
  IdempotencyDecision,
  IdempotencyHorizon,
  IdempotencyGap,
  IdempotencySequence,
  IdempotencySearchTerm,
});

export interface Tables {
  readonly entries: Table<IdempotencyEntry>;
  readonly effects: Table<IdempotencyEffect>;
  readonly intents: Table<IdempotencyIntent>;
  readonly decisions: Table<IdempotencyDecision>;
  readonly horizons: Table<IdempotencyHorizon>;
  readonly gaps: Table<IdempotencyGap>;
  readonly sequences: Table<IdempotencySequence>;
  readonly terms: Table<IdempotencySearchTerm>;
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
      sequences: this.database.table(IdempotencySequence, 'sequence'),
      terms: this.database.table(IdempotencySearchTerm, 'found'),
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

  get isUsed(): boolean {
    return this.user !== undefined;
  }
}
