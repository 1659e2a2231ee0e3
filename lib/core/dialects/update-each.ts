import { join, sql, toSqlValue, type Sql } from './sql.js';
import type { Table } from './table.js';

/**
 * Gives each row its own changes in one statement, or none if nothing changes. Its columns vary, so
 * it cannot be a template, and a query builder would need a statement for each row.
 */
export function updateEach<Entity extends { id: string }>(
  { name, column }: Table<Entity>,
  rows: readonly (readonly [id: string, changes: Partial<Entity>])[],
): Sql[] {
  const properties = new Set(
    rows.flatMap(([, changes]) => Object.keys(changes) as (keyof Entity)[]),
  );
  if (properties.size === 0) return [];

  const assignments = [...properties].map((property) => {
    const target = column[property];
    const first = rows[0]?.[1][property];
    if (first !== undefined && rows.every(([, changes]) => changes[property] === first)) {
      return sql`${target} = ${toSqlValue(first)}`;
    }
    const cases = rows
      .filter(([, changes]) => property in changes)
      .map(([id, changes]) => sql`WHEN ${id} THEN ${toSqlValue(changes[property])}`);
    return sql`${target} = CASE ${column.id} ${join(cases, ' ')} ELSE ${target} END`;
  });
  const ids = join(rows.map(([id]) => id));
  return [sql`UPDATE ${name} SET ${join(assignments)} WHERE ${column.id} IN (${ids})`];
}
