/**
 * Makes a query builder write `name` for its table. TypeORM qualifies only a table that has an
 * explicit schema and has no public way to do more, so this replaces a protected method.
 */
export function withTableName<Builder extends object>(builder: Builder, name: string): Builder {
  if (!('getTableName' in builder)) {
    throw new Error(
      'The query builder of this version of TypeORM has no getTableName(), so IdempotencyModule ' +
        'cannot qualify its tables. Install a version that its peer dependencies allow.',
    );
  }
  return Object.assign(builder, { getTableName: () => name });
}
