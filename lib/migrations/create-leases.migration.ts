import type { MigrationInterface, QueryRunner } from 'typeorm';
import { tableFor, type TableDefinition } from './table-definition.js';

const LEASE: TableDefinition = {
  entity: 'IdempotencyLease',
  name: 'idempotency_lease',
  columns: {
    id: 'varchar(32)',
    owner: 'varchar(32)',
    expiresAt: 'bigint',
    spentUntil: 'bigint?',
    isRestored: 'integer?',
  },
};

export class CreateIdempotencyLeases1798156800005 implements MigrationInterface {
  readonly name = 'CreateIdempotencyLeases1798156800005';

  async up(runner: QueryRunner): Promise<void> {
    await runner.createTable(tableFor(runner, LEASE));
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.dropTable(tableFor(runner, LEASE).name);
  }
}
