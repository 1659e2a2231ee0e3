import type { MigrationInterface, QueryRunner } from 'typeorm';
import {
  addToTables,
  removeFromTables,
  tableFor,
  type TableDefinition,
} from './table-definition.js';

const SEQUENCES: TableDefinition = {
  entity: 'IdempotencySequence',
  name: 'idempotency_sequence',
  columns: { id: 'varchar(32)', lastPosition: 'bigint', usedAt: 'bigint' },
  indices: [{ columns: ['usedAt'] }],
};

const EFFECTS: TableDefinition = {
  entity: 'IdempotencyEffect',
  name: 'idempotency_effect',
  columns: {
    id: 'varchar(32)',
    payment: 'integer?',
    label: 'varchar(100)?',
    destination: 'varchar(32)?',
    sequence: 'varchar(32)?',
    sequencePosition: 'bigint?',
    blockedSince: 'bigint?',
    heldSince: 'bigint?',
    unverifiedSince: 'bigint?',
    lookupDueAt: 'bigint?',
  },
  indices: [
    { columns: ['sequence', 'sequencePosition'] },
    { columns: ['name', 'lookupDueAt'] },
    { columns: ['name', 'destination'] },
  ],
};

export class AddIdempotencySequences1798156800006 implements MigrationInterface {
  readonly name = 'AddIdempotencySequences1798156800006';

  async up(runner: QueryRunner): Promise<void> {
    await runner.createTable(tableFor(runner, SEQUENCES));
    await addToTables(runner, [EFFECTS]);
    await scheduleLookups(runner);
  }

  async down(runner: QueryRunner): Promise<void> {
    await removeFromTables(runner, [EFFECTS]);
    await runner.dropTable(tableFor(runner, SEQUENCES).name);
  }
}

/** The effects that already wait for a person are looked up too. */
async function scheduleLookups(runner: QueryRunner): Promise<void> {
  const { driver, namingStrategy } = runner.connection;
  const path = tableFor(runner, EFFECTS).name.split('.');
  const table = path.map((part) => driver.escape(part)).join('.');
  const column = (property: string): string =>
    driver.escape(namingStrategy.columnName(property, undefined, []));
  await runner.query(
    `UPDATE ${table} SET ${column('lookupDueAt')} = 0 WHERE ${column('mode')} = 'outbox' ` +
      `AND ${column('state')} = 'unknown' AND ${column('dueAt')} IS NULL`,
  );
}
