import type { MigrationInterface, QueryRunner } from 'typeorm';
import { tableFor, type TableDefinition } from './table-definition.js';

/** Every new column is nullable, so instances of the earlier version can go on inserting. */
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

  async up(runner: QueryRunner): Promise<void> {
    for (const addition of ADDITIONS) {
      const { name, columns, indices } = tableFor(runner, addition);
      await runner.addColumns(name, columns.slice(1));
      await runner.createIndices(name, indices);
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const addition of ADDITIONS) {
      const { name, columns, indices } = tableFor(runner, addition);
      await runner.dropIndices(name, indices);
      for (const column of columns.slice(1)) await runner.dropColumn(name, column.name);
    }
  }
}
