import type { MigrationInterface, QueryRunner } from 'typeorm';
import { addToTables, removeFromTables, type TableDefinition } from './table-definition.js';

const ADDITIONS: TableDefinition[] = [
  {
    entity: 'IdempotencyRecord',
    name: 'idempotency_record',
    columns: { id: 'varchar(32)', originHashes: 'json?' },
  },
  {
    entity: 'IdempotencyEntry',
    name: 'idempotency_entry',
    columns: { id: 'varchar(32)', originHashes: 'json?', scope: 'varchar(128)?' },
  },
];

export class AddIdempotencyOrigins1798156800008 implements MigrationInterface {
  readonly name = 'AddIdempotencyOrigins1798156800008';

  up(runner: QueryRunner): Promise<void> {
    return addToTables(runner, ADDITIONS);
  }

  down(runner: QueryRunner): Promise<void> {
    return removeFromTables(runner, ADDITIONS);
  }
}
