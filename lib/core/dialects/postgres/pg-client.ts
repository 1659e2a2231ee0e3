import type { Row, Sql, SqlValue } from '../sql.js';

export interface PgResult {
  readonly command: string;
  readonly rows: Row[];
}

/** The parts of `pg`'s client that the module uses. */
export interface PgClient {
  query(
    query: string | { text: string; types: object },
    values?: readonly unknown[],
  ): Promise<unknown>;
  end(): Promise<void>;
}

const AS_TEXT = { getTypeParser: () => String };

const numbered = (position: number): string => `$${position}`;

export function renderPostgres(statement: Sql): string {
  return statement.text(numbered);
}

/** As `client.query`, but each value comes back as text, whatever parsers the app has set. */
export function queryAsText(
  client: PgClient,
  text: string,
  values?: readonly unknown[],
): Promise<PgResult> {
  return client.query({ text, types: AS_TEXT }, values) as Promise<PgResult>;
}

/** Sends statements in one round trip. That takes no parameters, so their values become literals. */
export async function queryTogether(
  client: PgClient,
  statements: readonly Sql[],
  { readsRows = false } = {},
): Promise<PgResult[]> {
  const text = statements.map(withLiterals).join('; ');
  // The driver takes far longer over a statement that has options than over bare text.
  const result = (await (readsRows ? queryAsText(client, text) : client.query(text))) as PgResult;
  return Array.isArray(result) ? result : [result];
}

function withLiterals({ parts, values }: Sql): string {
  return parts.reduce((text, part, at) => text + literalOf(values[at - 1] ?? null) + part);
}

/** An escape string means the same whatever `standard_conforming_strings` says. */
function literalOf(value: SqlValue): string {
  if (typeof value === 'string') return `E'${value.replace(/['\\]/g, '$&$&')}'`;
  return value === null ? 'NULL' : `(${value})`;
}
