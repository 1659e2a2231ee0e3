import { closingParenthesis } from '../closing-parenthesis.js';
import { refused } from '../refusal.js';
import type { AppStatement } from '../session.js';
import { raw } from '../sql.js';
import { codeOf } from '../statement-text.js';
import { sendMysql, type MysqlConnection } from './mysql-connection.js';

export const NAMED_LOCK = /\b(?:GET_LOCK|RELEASE_LOCK|RELEASE_ALL_LOCKS)\s*\(/i;

/**
 * Makes the named locks that `statement` releases last until the attempt ends. Their next holder
 * would otherwise not see the attempt's writes. A session can hold a name several times, so each is
 * taken once more first.
 */
export async function keepNamedLocks(
  connection: MysqlConnection,
  statement: AppStatement,
): Promise<void> {
  const text = connection.format(statement.text, statement.values);
  const code = codeOf(text, 'mysql');
  if (/\bRELEASE_ALL_LOCKS\s*\(/i.test(code)) {
    throw refused(
      `RELEASE_ALL_LOCKS() would free a lock before the writes that it guards have committed, so ` +
        `it was not sent. Release each lock with RELEASE_LOCK().`,
    );
  }
  for (const { 0: call, index } of code.matchAll(/\bRELEASE_LOCK\s*\(/gi)) {
    const start = index + call.length;
    const name = text.slice(start, closingParenthesis(code, start));
    const [row] = await sendMysql(connection, raw(`SELECT GET_LOCK(${name}, 0) AS taken`));
    if (Number(row?.taken) !== 1 && /\bGET_LOCK\s*\(/i.test(code)) {
      throw refused(
        `This statement takes and releases a named lock, which would be free before its writes ` +
          `have committed, so it was not sent. Send GET_LOCK() as a statement of its own.`,
      );
    }
  }
}
