import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addToTables, removeFromTables, type TableDefinition } from './table-definition.js';

const ADDITIONS: TableDefinition[] = [
  {
    entity: 'IdempotencyEffect',
    name: 'idempotency_effect',
    columns: {
      id: 'varchar(32)',
      reason: 'json?',
      failingSince: 'bigint?',
      settledCallTries: 'integer?',
      settledCallDueAt: 'bigint?',
    },
    indices: [{ columns: ['name', 'settledCallDueAt'] }],
  },
];

export class AddIdempotencySettledCalls1798156800002 implements MigrationInterface {
  readonly name = 'AddIdempotencySettledCalls1798156800002';

  up(runner: QueryRunner): Promise<void> {
    return addToTables(runner, ADDITIONS);
  }

  down(runner: QueryRunner): Promise<void> {
    return removeFromTables(runner, ADDITIONS);
  }
}
