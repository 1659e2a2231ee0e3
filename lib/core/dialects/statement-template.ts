import { Sql, toSqlValue, type Row } from './sql.js';
import type { Table, Values } from './table.js';

/** What stands before the colon tells a parameter from one of PostgreSQL's casts. */
const PARAMETER = /(?<=[ (]):(\w+)/;

/**
 * A query builder's SQL, built once and given new values for each request. An attempt sends several
 * statements in one round trip, past TypeORM and its query log, which a builder cannot do.
 * It also spares each request the work of a builder.
 */
export class StatementTemplate<Parameters extends object> {
  private readonly statement: Sql;
  private readonly names: string[];

  /** `query` is a builder's `getQuery()`, with parameters written as `:name`. */
  constructor(query: string) {
    const pieces = query.split(PARAMETER);
    this.statement = new Sql(pieces.filter((_, index) => index % 2 === 0));
    this.names = pieces.filter((_, index) => index % 2 === 1);
  }

  with(parameters: Parameters): Sql {
    return this.statement.with(this.names.map((name) => toSqlValue((parameters as Row)[name])));
  }
}

/** An insert that takes each column from the parameter of its name, unless it is `computed`. */
export function insertTemplate<Entity extends object, Parameters extends object = Entity>(
  table: Table<Entity>,
  computed: Partial<Values<Entity>> = {},
): StatementTemplate<Parameters> {
  const parameters = Object.keys(table.column).map((name) => [name, () => `:${name}`]);
  const values = { ...Object.fromEntries(parameters), ...computed } as Values<Entity>;
  return new StatementTemplate(table.insert(values).getQuery());
}
