import { WITHOUT_EFFECT } from './without-effect.js';

const ENDS_TRANSACTION =
  /^(?:BEGIN\b(?!\s+NOT\s+ATOMIC)|START\s+TRANSACTION\b|COMMIT\b|END\b|ABORT\b|PREPARE\s+TRANSACTION\b|ROLLBACK\b(?!(?:\s+WORK|\s+TRANSACTION)?\s+TO\b))/i;

/** A trigger's or a block's body has semicolons of its own, and an END that commits nothing. */
const OPENS_BLOCK = /\bBEGIN\b/i;
const BLOCK_WORD = /^(?:BEGIN|END)\b/i;

/** Comments and quoted text, in which a keyword or a semicolon means nothing. */
const INERT =
  /--[^\n]*|\/\*.*?\*\/|\bE'(?:[^'\\]+|\\.|'')*(?:'|\\?$)|'[^']*'|"[^"]*"|`[^`]*`|(?<![\w$])(\$(?:[a-z_]\w*)?\$).*?\1/gis;
/** MySQL runs what stands in a comment that opens with an exclamation mark. */
const INERT_IN_MYSQL =
  /(?:--(?!\S)|#)[^\n]*|\/\*M?!\d*|\/\*.*?\*\/|'(?:[^'\\]+|\\.)*(?:'|\\?$)|"(?:[^"\\]+|\\.)*(?:"|\\?$)|`[^`]*`/gs;

/** Nearly every statement: a plain command, with no second one behind it. */
const PLAIN = /^(?:SELECT|INSERT|UPDATE|DELETE)\b[^;]*$/;

const LOCK_CLAUSE = /\bFOR\s+(?:NO\s+KEY\s+|KEY\s+)?(?:UPDATE|SHARE)\b|\bLOCK\s+IN\s+SHARE\b/i;
const MORE_THAN_A_READ = /\b(?:INSERT|UPDATE|DELETE|MERGE|INTO|NEXT\s+VALUE)\b|;\s*\S/i;
/** After `AS` stands a type, or an alias with its columns. */
const CALL = /(?<![\w$])(?=[\w$])(?<!\bAS\s+)([\w$]+)\s*\(/gi;

const SESSION_LOCKS = /^(?:get_lock|pg_(?:try_)?advisory_lock(?:_shared)?)$/;

/** Settings, locks and the commands of a transaction, none of which changes a row. */
const CHANGES_NO_ROW =
  /^(?:SET|RESET|USE|SHOW|PRAGMA|DESC|DESCRIBE|EXPLAIN(?!.*\bANALY[SZ]E\b)|BEGIN(?!\s+NOT\s+ATOMIC)|START|SAVEPOINT|RELEASE|ROLLBACK|COMMIT|END|LOCK|UNLOCK|DECLARE|FETCH|CLOSE|DEALLOCATE|DISCARD|LISTEN|UNLISTEN)\b/is;
const LOCKS_AND_SETTINGS =
  /^(?:(?:get|release|is_free)_lock|release_all_locks|pg_\w*advisory\w*|set_config|nextval|currval|lastval|found_rows|row_count|changes|last_insert_rowid|last_insert_id|version|database)$/;

/** False only if it surely changes no row. A function that is not known may change one. */
export function mayWrite(text: string, driver: string): boolean {
  if (/^(?:INSERT|UPDATE|DELETE)\b/.test(text)) return true;
  const isHarmless = (name: string): boolean =>
    WITHOUT_EFFECT.has(name) || LOCKS_AND_SETTINGS.test(name);
  return !statementsOf(text, driver).every(
    (statement) =>
      CHANGES_NO_ROW.test(statement) ||
      readsOnly(statement.replace(new RegExp(LOCK_CLAUSE, 'gi'), ''), driver, isHarmless),
  );
}

/** Whether it surely writes and locks nothing. A function that is not known may do either. */
export function isPlainRead(text: string, driver: string): boolean {
  return readsOnly(text, driver, (name) => WITHOUT_EFFECT.has(name));
}

/** Whether a rollback takes nothing of it back. A named lock outlives one. */
export function outlivesRollback(text: string, driver: string): boolean {
  return readsOnly(text, driver, (name) => WITHOUT_EFFECT.has(name) || SESSION_LOCKS.test(name));
}

/** Whether it has a query, be it a part of a write, and no locking clause. */
export function readsWithoutLock(text: string): boolean {
  return /\bSELECT\b/i.test(text) && !LOCK_CLAUSE.test(text);
}

export function isSelect(text: string): boolean {
  return /^[\s(]*SELECT\b/i.test(text);
}

/** The statements in `text`, without their comments and quoted text. */
export function statementsOf(text: string, driver: string): string[] {
  if (PLAIN.test(text)) return [text];
  const parts = codeOf(text, driver).split(';');
  return parts.map((part) => part.trim()).filter(Boolean);
}

/** The first word of the first statement in `text` that would end the transaction it runs in. */
export function findTransactionEnd(
  text: string,
  driver: string,
  implicitCommit: RegExp | undefined,
): string | undefined {
  if (PLAIN.test(text)) return undefined;
  let inBlock = false;
  for (const statement of statementsOf(text, driver)) {
    if (inBlock && BLOCK_WORD.test(statement)) continue;
    if (ENDS_TRANSACTION.test(statement) || implicitCommit?.test(statement)) {
      return /^\w+/.exec(statement)?.[0];
    }
    inBlock ||= OPENS_BLOCK.test(statement);
  }
  return undefined;
}

function readsOnly(text: string, driver: string, mayCall: (name: string) => boolean): boolean {
  if (!/^[\s(]*(?:SELECT\b|WITH\b|\/\*)/i.test(text)) return false;
  const code = codeOf(text, driver);
  if (!/^[\s(]*(?:SELECT|WITH)\b/i.test(code)) return false;
  if (LOCK_CLAUSE.test(code) || MORE_THAN_A_READ.test(code)) return false;
  return [...code.matchAll(CALL)].every(([, name = '']) => mayCall(name.toLowerCase()));
}

/**
 * With spaces in place of comments and quoted text, so that every position is as in `text`. A quoted
 * name becomes `$`, so that its call still shows.
 */
export function codeOf(text: string, driver: string): string {
  const inert = driver === 'mysql' || driver === 'mariadb' ? INERT_IN_MYSQL : INERT;
  return text.replace(inert, (part) =>
    (part[0] === '"' || part[0] === '`' ? ' $' : '').padEnd(part.length),
  );
}
