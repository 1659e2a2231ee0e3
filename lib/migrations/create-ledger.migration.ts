import type { MigrationInterface, QueryRunner } from 'typeorm';
import { tableFor, type TableDefinition } from './table-definition.js';

const TABLES: TableDefinition[] = [
  {
    entity: 'IdempotencyEntry',
    name: 'idempotency_entry',
    columns: {
      id: 'varchar(32)',
      accountTag: 'bigint',
      keyTag: 'bigint',
      businessTag: 'bigint?',
      businessScope: 'bigint?',
      permit: 'bigint?',
      referenceTag: 'bigint?',
      acceptedAt: 'bigint',
      retention: 'bigint',
      retainUntil: 'bigint?',
      sweepAt: 'bigint?',
      attentionSince: 'bigint?',
      version: 'integer',
      responseStatus: 'integer?',
      account: 'text',
      operation: 'varchar(100)',
      businessId: 'text?',
      reference: 'text?',
      commitment: 'varchar(64)',
      local: 'varchar(16)',
      state: 'varchar(16)',
      hold: 'varchar(16)?',
    },
    indices: [
      { columns: ['businessTag', 'businessScope', 'permit'], unique: true },
      { columns: ['accountTag', 'acceptedAt'] },
      { columns: ['operation', 'acceptedAt'] },
      { columns: ['keyTag'] },
      { columns: ['referenceTag'] },
      { columns: ['sweepAt'] },
      { columns: ['attentionSince'] },
    ],
  },
  {
    entity: 'IdempotencyEffect',
    name: 'idempotency_effect',
    columns: {
      id: 'varchar(32)',
      entryId: 'varchar(32)',
      position: 'integer',
      mode: 'varchar(16)',
      name: 'varchar(100)',
      authority: 'varchar(100)',
      state: 'varchar(16)',
      payload: 'json?',
      reference: 'text?',
      referenceTag: 'bigint?',
      tries: 'integer',
      token: 'varchar(32)?',
      dueAt: 'bigint?',
      createdAt: 'bigint',
      firstSentAt: 'bigint?',
      lastSentAt: 'bigint?',
      settledAt: 'bigint?',
    },
    indices: [
      { columns: ['name', 'dueAt'] },
      { columns: ['entryId'] },
      { columns: ['referenceTag'] },
    ],
  },
  {
    entity: 'IdempotencyIntent',
    name: 'idempotency_intent',
    columns: {
      id: 'varchar(32)',
      entryId: 'varchar(32)',
      scope: 'varchar(32)',
      commitment: 'varchar(64)',
      issuedAt: 'bigint',
      expiresAt: 'bigint',
      spentBy: 'varchar(32)?',
    },
    indices: [{ columns: ['entryId'] }, { columns: ['spentBy'] }],
  },
  {
    entity: 'IdempotencyDecision',
    name: 'idempotency_decision',
    columns: {
      id: 'varchar(32)',
      entryId: 'varchar(32)',
      position: 'integer',
      kind: 'varchar(32)',
      subject: 'varchar(32)?',
      author: 'text?',
      reason: 'text?',
      decidedAt: 'bigint',
    },
    indices: [{ columns: ['entryId'] }],
  },
  {
    entity: 'IdempotencyHorizon',
    name: 'idempotency_horizon',
    columns: { id: 'varchar(32)', operation: 'varchar(100)', recognizedSince: 'bigint' },
  },
  {
    entity: 'IdempotencyGap',
    name: 'idempotency_gap',
    columns: {
      id: 'varchar(32)',
      startsAt: 'bigint',
      endsAt: 'bigint',
      holdsUndated: 'integer',
      declaredAt: 'bigint',
      declaredBy: 'text',
      reason: 'text',
      closedAt: 'bigint?',
      closedBy: 'text?',
      closingReason: 'text?',
    },
  },
];

export class CreateIdempotencyLedger1798156800001 implements MigrationInterface {
  readonly name = 'CreateIdempotencyLedger1798156800001';

  async up(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) await runner.createTable(tableFor(runner, table));
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) await runner.dropTable(tableFor(runner, table).name);
  }
}
