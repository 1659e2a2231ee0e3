import type { Dialect } from '../../core/dialects/dialect.js';
import { join, raw, sql, toSqlValue, type Sql } from '../../core/dialects/sql.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import type { Tables } from './ledger-tables.js';

/** Well below what any database takes in one statement, in parameters and in bytes. */
const MAX_ROWS = 200;
const MAX_LENGTH = 1_000_000;

/**
 * A new sequence starts at the time in milliseconds, times this. So one whose row has been swept
 * goes on above any of its effects that still wait.
 */
const POSITIONS_PER_MILLISECOND = 1000;

/** Inserts effects several to a statement. Those of a sequence get its next positions, in order. */
export function insertEffects(
  tables: Tables,
  dialect: Dialect,
  effects: readonly IdempotencyEffect[],
): Sql[] {
  const [first] = effects;
  if (!first) return [];
  const counts = new Map<string, number>();
  for (const { sequence } of effects) {
    if (sequence !== null) counts.set(sequence, (counts.get(sequence) ?? 0) + 1);
  }
  const reservations = reservePositions(tables, dialect, counts, first.createdAt);

  const { name, column } = tables.effects;
  // Most columns of a new effect are null, and cost the server less if they are left out.
  const properties = (Object.keys(column) as (keyof IdempotencyEffect)[]).filter((property) =>
    property === 'sequencePosition'
      ? counts.size > 0
      : effects.some((effect) => effect[property] !== null),
  );
  const rows = effects.map((effect) => {
    const values = properties.map((property) =>
      property === 'sequencePosition' && effect.sequence !== null
        ? takePosition(tables, effect.sequence, counts)
        : toSqlValue(effect[property]),
    );
    return sql`(${join(values)})`;
  });
  const into = sql`INSERT INTO ${name} (${join(properties.map((property) => column[property]))})`;
  return [...reservations, ...inBatches(rows).map((batch) => sql`${into} VALUES ${batch}`)];
}

/** Locks each sequence until the commit. They are sorted, so that two commits cannot deadlock. */
function reservePositions(
  { sequences: { name, column } }: Tables,
  dialect: Dialect,
  counts: ReadonlyMap<string, number>,
  now: number,
): Sql[] {
  if (counts.size === 0) return [];
  const { id, lastPosition, usedAt } = column;
  const start = now * POSITIONS_PER_MILLISECOND;
  const rows = [...counts.keys()]
    .sort()
    .map((sequence) => sql`(${sequence}, ${start + (counts.get(sequence) ?? 0)}, ${now})`);

  const isMysql =
    dialect.dataSource.driver.supportedUpsertTypes.includes('on-duplicate-key-update');
  const [onConflict, stored, given] = isMysql
    ? [raw('ON DUPLICATE KEY UPDATE'), lastPosition, sql`VALUES(${lastPosition})`]
    : [
        sql`ON CONFLICT (${id}) DO UPDATE SET`,
        sql`${name}.${lastPosition}`,
        sql`excluded.${lastPosition}`,
      ];
  return inBatches(rows).map(
    (batch) => sql`INSERT INTO ${name} (${id}, ${lastPosition}, ${usedAt}) VALUES ${batch}
      ${onConflict} ${lastPosition} = ${stored} + ${given} - ${start}, ${usedAt} = ${now}`,
  );
}

/** The lowest of the positions that were reserved for the sequence and are still `left`. */
function takePosition({ sequences }: Tables, sequence: string, left: Map<string, number>): Sql {
  const { id, lastPosition } = sequences.column;
  const later = (left.get(sequence) ?? 0) - 1;
  left.set(sequence, later);
  return sql`(SELECT ${lastPosition} - ${later} FROM ${sequences.name} WHERE ${id} = ${sequence})`;
}

function inBatches(rows: readonly Sql[]): Sql[] {
  const batches: Sql[][] = [];
  let length = 0;
  for (const row of rows) {
    const batch = batches.at(-1);
    if (batch && batch.length < MAX_ROWS && length < MAX_LENGTH) {
      batch.push(row);
    } else {
      batches.push([row]);
      length = 0;
    }
    for (const value of row.values) length += typeof value === 'string' ? value.length : 0;
  }
  return batches.map((batch) => join(batch));
}
