import type { Type } from '@nestjs/common';
import type { DataSource, EntityMetadata } from 'typeorm';

const BRAND = Symbol.for('nestjs-typeorm-idempotency.entity');

/**
 * Marks entities as the module's, and gives each its name back. A minifier renames classes but not
 * properties, and TypeORM passes a class's name to the app's naming strategy.
 */
export function ownEntities(entities: Record<string, Type>): Type[] {
  return Object.entries(entities).map(([name, entity]) =>
    Object.defineProperties(entity, { name: { value: name }, [BRAND]: { value: true } }),
  );
}

/** Not by identity, since the CommonJS and ES module copies of an entity can be loaded side by side. */
export function findOwnMetadata(dataSource: DataSource, entity: Type): EntityMetadata | undefined {
  const all = dataSource.entityMetadatas;
  const own = all.find((metadata) => isOwn(metadata) && metadata.targetName === entity.name);
  const rival = own && all.find((other) => needsTableOf(own, other));
  if (!rival) return own;
  throw new Error(
    `Your entity ${rival.name} uses the table "${rival.tablePath}", in which IdempotencyModule ` +
      `keeps rows of its own. Give your entity another table, as in @Entity('app_${rival.tableName}').`,
  );
}

/** An entity with only the module's columns is the app's way to read the module's table. */
function needsTableOf(own: EntityMetadata, { tablePath, columns }: EntityMetadata): boolean {
  return (
    tablePath === own.tablePath &&
    columns.some(({ databaseName }) => !own.findColumnWithDatabaseName(databaseName))
  );
}

function isOwn({ target }: EntityMetadata): boolean {
  return typeof target === 'function' && BRAND in target;
}
