import type { Key } from './foreign-keys.js';
import { enclosedIn, splitAt, topLevelOf } from './top-level.js';

/** With `IGNORE` or `ON DUPLICATE KEY`, a row may be an old one. Neither matches. */
const PLAIN_INSERT = /^INSERT\s+INTO\s+([^\s(]+)\s*\(([^()]*)\)\s*VALUES\s*(?=\()/i;
const ONLY_ROWS = /^\( *\)(?:\s*,\s*\( *\))*$/;
const RETURNING = /\sRETURNING\s[\w`,\s]+$/i;
const GENERATED = /^(?:DEFAULT|NULL)$/i;
const UUID = /^'([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})'$/i;
const COMMA = /,/g;

/** The table of what may be a plain `INSERT … VALUES`. */
export function tableOfInsert(text: string): string | undefined {
  return PLAIN_INSERT.exec(text.trimStart())?.[1];
}

/** What a plain insert puts into a column, row by row. `text` has its values in place. */
export function valuesFor({ column }: Key, text: string): string[] {
  const insert = text.trim();
  const [head = '', , columns = ''] = PLAIN_INSERT.exec(insert) ?? [];
  const rows = insert.slice(head.length).replace(RETURNING, '');
  if (!ONLY_ROWS.test(topLevelOf(rows))) return [];
  const position = splitAt(COMMA, columns.replaceAll('`', '').toLowerCase()).indexOf(column);
  return splitAt(COMMA, rows).map((row) =>
    position < 0 ? 'DEFAULT' : (splitAt(COMMA, enclosedIn(row) ?? '')[position] ?? ''),
  );
}

export function uuidsIn(values: readonly string[]): string[] {
  return values.flatMap((value) => UUID.exec(value)?.[1] ?? []);
}

/** The ids that the server says it has generated. Without `RETURNING`, it names only the first. */
export function generatedIds(key: Key, values: readonly string[], result: unknown): string[] {
  if (!key.isAutoIncrement || values.length === 0) return [];
  if (!values.every((value) => GENERATED.test(value))) return [];
  const { raw = result } = Object(result) as { raw?: unknown };
  const ids = Array.isArray(raw)
    ? raw.map((row: object) => Object.entries(row).find(isOf(key))?.[1] as unknown)
    : [(Object(raw) as { insertId?: unknown }).insertId];
  return ids.filter((id) => typeof id === 'string' || Number.isSafeInteger(id)).map(String);
}

function isOf({ column }: Key): (field: [string, unknown]) => boolean {
  return ([name]) => name.toLowerCase() === column;
}
