import type { Type } from '@nestjs/common';
import type { Database } from '../core/database/database.js';

/** The migration that creates each entity's table. */
const CREATED_BY: Record<string, string | undefined> = {
  IdempotencyRecord: 'CreateIdempotencyRecords',
  IdempotencyLease: 'CreateIdempotencyLeases',
  IdempotencySequence: 'AddIdempotencySequences',
  IdempotencySearchTerm: 'AddIdempotencyListsAndSearch',
};
const CREATES_THE_REST = 'CreateIdempotencyLedger';

/** The columns that each later migration adds, by entity. */
const ADDED_BY: Record<string, Record<string, string[] | undefined>> = {
  AddIdempotencySettledCalls: {
    IdempotencyEffect: ['reason', 'failingSince', 'settledCallTries', 'settledCallDueAt'],
  },
  AddIdempotencyCallsAndLinks: {
    IdempotencyEffect: ['downstreamKey'],
    IdempotencyEntry: ['freeOnRefusal', 'follows', 'origin'],
    IdempotencyGap: ['correctedAt'],
  },
  AddIdempotencyCorrections: {
    IdempotencyEntry: ['description', 'alert'],
    IdempotencyEffect: ['correctableUntil'],
  },
  AddIdempotencySequences: {
    IdempotencyEffect: [
      'payment',
      'label',
      'destination',
      'sequence',
      'sequencePosition',
      'blockedSince',
      'heldSince',
      'unverifiedSince',
      'lookupDueAt',
    ],
  },
  AddIdempotencyListsAndSearch: {
    IdempotencyEntry: ['listedAs', 'isRelated', 'isIndexed', 'bulkActionAt'],
  },
  AddIdempotencyOrigins: {
    IdempotencyRecord: ['originHashes'],
    IdempotencyEntry: ['originHashes', 'scope'],
  },
};

/** Stops the boot if a table or column of a listed entity cannot be read, and names its migration. */
export async function assertSchema(database: Database, entities: readonly Type[]): Promise<void> {
  const faults: string[] = [];
  const migrations = new Set<string>();
  let cause: unknown;
  for (const entity of entities.filter((each) => database.has(each))) {
    const table = database.table<Record<string, unknown>>(entity, 'probe');
    const lacks = (properties: string[]): Promise<boolean> =>
      database.select(table.select(properties).where('1 = 0')).then(
        () => false,
        (error: unknown) => Boolean((cause ??= error)),
      );
    const properties = Object.keys(table.column);
    if (!(await lacks(properties))) continue;

    const missing: string[] = [];
    for (const property of properties) if (await lacks([property])) missing.push(property);
    const isWhole = missing.length === properties.length;
    faults.push(`${isWhole ? 'the table' : missing.join(', ')} of ${entity.name}`);
    for (const property of missing) migrations.add(migrationOf(entity.name, property));
  }
  if (faults.length === 0) return;
  throw new Error(
    `Data source "${database.name}" lacks ${faults.join(', and ')}, which IdempotencyModule needs. ` +
      `Add ...idempotencyMigrations to its migrations, and run ${[...migrations].join(', ')} ` +
      `before the app starts. The database said: ${(cause as Error).message}`,
  );
}

function migrationOf(entity: string, property: string): string {
  const adding = Object.keys(ADDED_BY).find((name) => ADDED_BY[name]?.[entity]?.includes(property));
  return adding ?? CREATED_BY[entity] ?? CREATES_THE_REST;
}
