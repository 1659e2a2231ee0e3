import type { MigrationInterface, QueryRunner } from 'typeorm';
import { tableFor, type TableDefinition } from './table-definition.js';

const RECORD: TableDefinition = {
  entity: 'IdempotencyRecord',
  name: 'idempotency_record',
  columns: {
    id: 'varchar(32)',
    accountTag: 'bigint',
    fingerprint: 'varchar(64)',
    state: 'varchar(16)',
    status: 'integer',
    response: 'json?',
    expiresAt: 'bigint',
  },
  indices: [{ columns: ['expiresAt'] }],
};

export class CreateIdempotencyRecords1798156800000 implements MigrationInterface {
  readonly name = 'CreateIdempotencyRecords1798156800000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.createTable(tableFor(runner, RECORD));
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.dropTable(tableFor(runner, RECORD).name);
  }
}
