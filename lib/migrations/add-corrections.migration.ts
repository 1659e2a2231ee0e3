import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addToTables, removeFromTables, type TableDefinition } from './table-definition.js';

const ADDITIONS: TableDefinition[] = [
  {
    entity: 'IdempotencyEntry',
    name: 'idempotency_entry',
    columns: { id: 'varchar(32)', description: 'json?', alert: 'varchar(16)?' },
  },
  {
    entity: 'IdempotencyEffect',
    name: 'idempotency_effect',
    columns: { id: 'varchar(32)', correctableUntil: 'bigint?' },
    indices: [{ columns: ['name', 'settledAt'] }, { columns: ['correctableUntil'] }],
  },
];

export class AddIdempotencyCorrections1798156800004 implements MigrationInterface {
  readonly name = 'AddIdempotencyCorrections1798156800004';

  up(runner: QueryRunner): Promise<void> {
    return addToTables(runner, ADDITIONS);
  }

  down(runner: QueryRunner): Promise<void> {
    return removeFromTables(runner, ADDITIONS);
  }
}
