import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addToTables, removeFromTables, type TableDefinition } from './table-definition.js';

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

  up(runner: QueryRunner): Promise<void> {
    return addToTables(runner, ADDITIONS);
  }

  down(runner: QueryRunner): Promise<void> {
    return removeFromTables(runner, ADDITIONS);
  }
}
