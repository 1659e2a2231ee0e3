import type { EntityMetadata } from 'typeorm';

/** A column that foreign keys refer to. */
export interface Key {
  /** In lower case. */
  readonly column: string;
  readonly isAutoIncrement: boolean;
  /** The quoted names of the columns that refer to it. */
  readonly referrers: { table: string; column: string }[];
}

const quoted = (name: string): string => `\`${name}\``;
const unquoted = (name: string): string => name.replaceAll('`', '');
const placeOf = (table: string, column: string): string =>
  `${unquoted(table)} ${unquoted(column).toLowerCase()}`;

/** The entities' foreign keys of one column. A relation without a constraint has none. */
export class ForeignKeys {
  private readonly byTable = new Map<string, Key[]>();
  private readonly byColumn = new Map<string, Key[]>();

  constructor(entities: readonly EntityMetadata[]) {
    for (const foreignKey of entities.flatMap(({ foreignKeys }) => foreignKeys)) {
      const [column, ...more] = foreignKey.columns;
      const [target] = foreignKey.referencedColumns;
      if (!column || !target || more.length > 0) continue;
      const { tablePath } = foreignKey.entityMetadata;
      const isAutoIncrement = target.generationStrategy === 'increment';
      const key = this.keyAt(foreignKey.referencedTablePath, target.databaseName, isAutoIncrement);
      const table = tablePath.split('.').map(quoted).join('.');
      key.referrers.push({ table, column: quoted(column.databaseName) });
      add(this.byColumn, placeOf(tablePath, column.databaseName), key);
    }
  }

  keysOf(table: string): readonly Key[] {
    return this.byTable.get(unquoted(table)) ?? [];
  }

  /** The keys whose values a column holds: those that it refers to, and the one that it is. */
  keysIn(table: string, column: string): readonly Key[] {
    return this.byColumn.get(placeOf(table, column)) ?? [];
  }

  private keyAt(table: string, name: string, isAutoIncrement: boolean): Key {
    const column = name.toLowerCase();
    const known = this.keysOf(table).find((key) => key.column === column);
    if (known) return known;
    const key = { column, isAutoIncrement, referrers: [] };
    add(this.byTable, table, key);
    add(this.byColumn, placeOf(table, column), key);
    return key;
  }
}

function add(lists: Map<string, Key[]>, name: string, key: Key): void {
  lists.set(name, [...(lists.get(name) ?? []), key]);
}
