import type { MigrationInterface, QueryRunner } from 'typeorm';
import {
  addToTables,
  removeFromTables,
  tableFor,
  type TableDefinition,
} from './table-definition.js';

const ENTRY: TableDefinition = {
  entity: 'IdempotencyEntry',
  name: 'idempotency_entry',
  columns: {
    id: 'varchar(32)',
    listedAs: 'varchar(16)?',
    isRelated: 'integer?',
    isIndexed: 'integer?',
    bulkActionAt: 'bigint?',
  },
  indices: [{ columns: ['listedAs', 'attentionSince'] }, { columns: ['isIndexed', 'acceptedAt'] }],
};

const SEARCH_TERM: TableDefinition = {
  entity: 'IdempotencySearchTerm',
  name: 'idempotency_search_term',
  columns: { entryId: 'varchar(32)', term: 'bigint', acceptedAt: 'bigint' },
  indices: [{ columns: ['term', 'acceptedAt', 'entryId'] }],
};

export class AddIdempotencyListsAndSearch1798156800007 implements MigrationInterface {
  readonly name = 'AddIdempotencyListsAndSearch1798156800007';

  async up(runner: QueryRunner): Promise<void> {
    await addToTables(runner, [ENTRY]);
    const terms = tableFor(runner, SEARCH_TERM);
    for (const column of terms.columns.slice(0, 2)) column.isPrimary = true;
    await runner.createTable(terms);
    await listAgain(runner);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.dropTable(tableFor(runner, SEARCH_TERM).name);
    await removeFromTables(runner, [ENTRY]);
  }
}

/**
 * An authorization took its entry off the list, whatever was still wrong with it, and a second
 * payment was rarely listed. The ledger works out the status of a listed entry that has none, and
 * takes off the list again those that need nobody.
 */
async function listAgain(runner: QueryRunner): Promise<void> {
  const { driver, namingStrategy } = runner.connection;
  const column = (name: string): string =>
    driver.escape(namingStrategy.columnName(name, undefined, []));
  const table = (entity: string, name: string): string =>
    tableFor(runner, { entity, name, columns: {} })
      .name.split('.')
      .map((part) => driver.escape(part))
      .join('.');

  const decided = `SELECT ${column('entryId')} FROM ${table('IdempotencyDecision', 'idempotency_decision')}
    WHERE ${column('kind')} IN ('authorized', 'effect_corrected', 'contradicted', 'paid_twice')`;
  await runner.query(
    `UPDATE ${table(ENTRY.entity, ENTRY.name)}
      SET ${column('attentionSince')} = ${column('acceptedAt')}, ${column('sweepAt')} = NULL
      WHERE ${column('attentionSince')} IS NULL AND ${column('id')} IN (${decided})`,
  );
}
