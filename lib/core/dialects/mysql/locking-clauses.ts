import { closingParenthesis } from '../closing-parenthesis.js';

const CLAUSE = /\bFOR\s+(?:UPDATE|SHARE)\b|\bLOCK\s+IN\s+SHARE\s+MODE\b/gi;
const ENDS_IN_CLAUSE = new RegExp(
  String.raw`(?:${CLAUSE.source})(?:\s+(?:NOWAIT|SKIP\s+LOCKED|WAIT\s+\d+))?\s*$`,
  'i',
);
const ONE_SELECT = /^[\s(]*SELECT\b[^;]*[;\s]*$/i;
const HAS_PARTS = /\b(?:UNION|EXCEPT|INTERSECT|TABLE)\b/i;

/**
 * The read with a locking clause at the end of each of its queries, since one does not reach into a
 * subquery. `undefined` if that might not cover all that it reads. `code` is `codeOf(text)`.
 */
export function withLockingClauses(text: string, code: string, clause: string): string | undefined {
  if (!ONE_SELECT.test(code) || HAS_PARTS.test(code)) return undefined;
  const length = code.includes(';') ? code.indexOf(';') : code.length;
  const ends = [...code.matchAll(/(?:^|\()\s*SELECT\b/gi)].map(({ index }) =>
    code[index] === '(' ? closingParenthesis(code, index + 1) : length,
  );
  const unlocked = ends.filter((end) => !ENDS_IN_CLAUSE.test(code.slice(0, end)));

  // Otherwise a query follows a WITH, or a clause names only some tables.
  const hasOnlyThose =
    ends.length === code.match(/\bSELECT\b/gi)?.length &&
    ends.length - unlocked.length === (code.match(CLAUSE)?.length ?? 0);
  if (!hasOnlyThose) return undefined;

  // On a line of its own, since a comment may stand before it.
  const addClause = (read: string, end: number): string =>
    `${read.slice(0, end)}\n${clause}${read.slice(end)}`;
  return unlocked.sort((a, b) => b - a).reduce(addClause, text.slice(0, length));
}
