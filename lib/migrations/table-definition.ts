import { Table, type DataSource, type QueryRunner, type TableColumnOptions } from 'typeorm';

type ColumnType = 'integer' | 'bigint' | 'text' | 'json' | `varchar(${number})`;

/**
 * A table as one migration made it, spelled out because the entities will move on. A type that ends
 * in `?` is nullable, and the first column is the primary key.
 */
export interface TableDefinition {
  entity: string;
  name: string;
  columns: Record<string, ColumnType | `${ColumnType}?`>;
  indices?: { columns: string[]; unique?: boolean }[];
}

/** The table as `synchronize` would name it on the runner's data source. */
export function tableFor(runner: QueryRunner, definition: TableDefinition): Table {
  const { driver, namingStrategy, options }: DataSource = runner.connection;
  const given = namingStrategy.tableName(definition.entity, definition.name);
  const name = options.entityPrefix
    ? namingStrategy.prefixTableName(options.entityPrefix, given)
    : given;
  const { schema } = options as { schema?: string };
  const columnName = (property: string): string =>
    namingStrategy.columnName(property, undefined, []);

  const columns = Object.entries(definition.columns).map(
    ([property, spelling], index): TableColumnOptions => {
      const [type, length] = spelling.split(/[(?)]/) as ['varchar', string?];
      return {
        name: columnName(property),
        type: driver.normalizeType({ type }),
        length,
        isNullable: spelling.endsWith('?'),
        isPrimary: index === 0,
      };
    },
  );
  const indices = definition.indices?.map((index) => {
    const columnNames = index.columns.map(columnName);
    return {
      name: namingStrategy.indexName(name, columnNames),
      columnNames,
      isUnique: index.unique,
    };
  });
  return new Table({ name: driver.buildTableName(name, schema), schema, columns, indices });
}

/**
 * Adds the indices, and every column but the primary key. Each must be nullable, so that instances
 * of the earlier version can go on inserting.
 */
export async function addToTables(
  runner: QueryRunner,
  additions: TableDefinition[],
): Promise<void> {
  for (const addition of additions) {
    const { name, columns, indices } = tableFor(runner, addition);
    await runner.addColumns(name, columns.slice(1));
    await runner.createIndices(name, indices);
  }
}

export async function removeFromTables(
  runner: QueryRunner,
  additions: TableDefinition[],
): Promise<void> {
  for (const addition of additions) {
    const { name, columns, indices } = tableFor(runner, addition);
    await runner.dropIndices(name, indices);
    for (const column of columns.slice(1)) await runner.dropColumn(name, column.name);
  }
}
