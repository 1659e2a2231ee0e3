import type { MigrationInterface, QueryRunner } from 'typeorm';
import { tableFor, type TableDefinition } from './table-definition.js';

/** Every new column is nullable, so instances of the earlier version can go on inserting. */
const ADDITIONS: TableDefinition[] = [
  {
    entity: 'IdempotencyEffect',
    name: 'idempotency_effect',
    columns: { id: 'varchar(32)', downstreamKey: 'varchar(64)?' },
  },
  {
    entity: 'IdempotencyEntry',
    name: 'idempotency_entry',
    columns: {
      id: 'varchar(32)',
      freeOnRefusal: 'integer?',
      follows: 'varchar(32)?',
      origin: 'varchar(64)?',
    },
  },
  {
    entity: 'IdempotencyGap',
    name: 'idempotency_gap',
    columns: { id: 'varchar(32)', correctedAt: 'bigint?' },
  },
];

export class AddIdempotencyCallsAndLinks1798156800003 implements MigrationInterface {
  readonly name = 'AddIdempotencyCallsAndLinks1798156800003';

  async up(runner: QueryRunner): Promise<void> {
    for (const addition of ADDITIONS) {
      const { name, columns } = tableFor(runner, addition);
      await runner.addColumns(name, columns.slice(1));
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const addition of ADDITIONS) {
      const { name, columns } = tableFor(runner, addition);
      for (const column of columns.slice(1)) await runner.dropColumn(name, column.name);
    }
  }
}
