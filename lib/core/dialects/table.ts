import type {
  DeleteQueryBuilder,
  InsertQueryBuilder,
  Repository,
  SelectQueryBuilder,
  UpdateQueryBuilder,
} from 'typeorm';
import { raw, type Row, type Sql } from './sql.js';
import { withTableName } from './typeorm/table-name.js';

type Property<Entity> = keyof Entity & string;

/** A function gives SQL for a value that the database computes, such as a time. */
export type Values<Entity> = { [Name in keyof Entity]: Entity[Name] | (() => string) };

/**
 * The query builders of one of the module's repositories. They bypass the app's query cache and
 * entity subscribers, and qualify the table's name. `Database` runs them.
 */
export class Table<Entity extends object> {
  /** Qualified, so that a handler's `SET search_path` or `USE` cannot redirect a statement. */
  readonly name: Sql;
  readonly column: Record<keyof Entity, Sql>;
  /** What `select()` reads by default: all but the columns with `select: false`. */
  readonly selectable: Property<Entity>[];
  private readonly qualifiedName: string;

  constructor(
    private readonly repository: Repository<Entity>,
    private readonly alias: string,
    path: string[],
  ) {
    const builder = this.builder();
    const { columns } = repository.metadata;
    this.qualifiedName = path.map((part) => builder.escape(part)).join('.');
    this.name = raw(this.qualifiedName);
    this.column = Object.fromEntries(
      columns.map((column) => [column.propertyName, raw(builder.escape(column.databaseName))]),
    ) as Record<keyof Entity, Sql>;
    this.selectable = columns
      .filter(({ isSelect }) => isSelect)
      .map(({ propertyName }) => propertyName as Property<Entity>);
  }

  /** Selects each column under its property's name, so that no naming strategy affects `read`. */
  select(properties = this.selectable): SelectQueryBuilder<Entity> {
    const builder = this.builder().select([]).cache(false);
    for (const property of properties) builder.addSelect(this.selection(property), property);
    return withTableName(builder, this.qualifiedName);
  }

  /** pg-native ignores a query's own parsers, so only a cast keeps the app's away from JSON. */
  selection(property: Property<Entity>): string {
    const { manager, metadata } = this.repository;
    const isJson = metadata.findColumnWithPropertyName(property)?.type === 'json';
    const path = `${this.alias}.${property}`;
    return isJson && manager.connection.options.type === 'postgres'
      ? `CAST(${path} AS text)`
      : path;
  }

  insert(values: Values<Entity>): InsertQueryBuilder<Entity> {
    const builder = this.builder().insert().updateEntity(false);
    return withTableName(builder.values(values as object), this.qualifiedName);
  }

  update(values: Partial<Values<Entity>>): UpdateQueryBuilder<Entity> {
    return withTableName(this.builder().update(values as object), this.qualifiedName);
  }

  delete(): DeleteQueryBuilder<Entity> {
    return withTableName(this.builder().delete(), this.qualifiedName);
  }

  /** Converts raw rows. Drivers, and their settings, differ in how they return numbers and JSON. */
  read(rows: readonly Row[] = []): Entity[] {
    const { columns } = this.repository.metadata;
    return rows.map((row) => {
      const entity: Row = {};
      for (const { propertyName, type } of columns) {
        const value = row[propertyName];
        if (value === undefined) continue;
        if (value === null || type === 'varchar' || type === 'text') entity[propertyName] = value;
        else if (type !== 'json') entity[propertyName] = Number(value);
        else entity[propertyName] = typeof value === 'string' ? JSON.parse(value) : value;
      }
      return entity as Entity;
    });
  }

  private builder(): SelectQueryBuilder<Entity> {
    return this.repository.createQueryBuilder(this.alias).callListeners(false);
  }
}
