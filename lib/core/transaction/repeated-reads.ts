// An idle queue or a free mutex hands no promise over, so `shared-work.ts` cannot see it. What it
// guards still shows in SQL: the next request repeats a read that the last one made before its write.
import type { QueryRunner } from 'typeorm';
import { describeRead, tableWrittenBy, type Query } from '../dialects/query-description.js';
import { refused } from '../dialects/refusal.js';
import { mayWrite, readsWithoutLock } from '../dialects/statement-text.js';
import { within } from '../dialects/within.js';
import type { Context } from './context.js';
import { OutdatedReads } from './outdated-reads.js';

/** A statement that takes this long may be waiting for a lock of the request that waits for it. */
const BLOCKED_AFTER = 250;
/** Nothing limits how many connections such requests hold, and the attempt may need another. */
const WAIT_IN_OWN_TRANSACTION = 1000;
const CHECK_EVERY = 50;

/**
 * What a statement has to wait for, if it repeats a read that an open attempt has outdated. The read
 * itself never fails. If the attempt takes too long, the write that would rely on the read does.
 */
export function waitIfRepeated(
  query: Query,
  runner: QueryRunner,
  { request, attempt }: Context,
): Promise<void> | undefined {
  if (!request || request.onlyReads) return undefined;
  const dataSource = runner.connection;
  const driver = dataSource.options.type;
  if (request.staleTables && !request.isOver && mayWrite(query.text, driver)) {
    const table = tableWrittenBy(query, driver);
    if (request.staleTables.has(table)) return Promise.reject(staleWrite(table));
  }
  if (!readsWithoutLock(query.text)) return undefined;

  const own = attempt?.outdatedReads?.dataSource === dataSource ? attempt.outdatedReads : undefined;
  own?.noteRead(query);
  const writers = [...OutdatedReads.open].filter(
    (each) =>
      each.tables.size > 0 && each.dataSource === dataSource && !each.request.isRelatedTo(request),
  );
  if (writers.length === 0) return undefined;
  const { signature } = describeRead(query);
  const rivals = writers.filter(({ tables }) => tables.has(signature));
  // If it has outdated the read side by side with them, nothing guards that read.
  if (rivals.length === 0 || own?.tables.has(signature)) return undefined;

  const isInOwnTransaction = runner.isTransactionActive && !('writer' in runner);
  const holdsLocks = isInOwnTransaction || (own !== undefined && OutdatedReads.open.has(own));
  const start = performance.now();
  const waitFor = async (rival: OutdatedReads): Promise<void> => {
    const { ended } = rival;
    do {
      const waited = performance.now() - start;
      // A refusal here would fail bursts that no queue guards, and that the app has always served.
      if (holdsLocks && isHeldUp(rival)) return;
      if (isInOwnTransaction && waited > WAIT_IN_OWN_TRANSACTION) return;
      if (waited > rival.request.patience) {
        return void (request.staleTables ??= new Set()).add(rival.tables.get(signature) as string);
      }
    } while (!(await within(CHECK_EVERY, ended)));
  };
  if (own) own.waits++;
  return Promise.all(rivals.map(waitFor)).then(() => void (own && own.waits--));
}

/** Whether the attempt is waiting itself, and so perhaps for its own waiter. */
function isHeldUp({ waits, request, busySince }: OutdatedReads): boolean {
  return waits > 0 || request.hasDependencies || performance.now() - busySince > BLOCKED_AFTER;
}

function staleWrite(table: string): Error {
  return refused(
    `This request read "${table}" while another had changed those rows and did not commit in ` +
      `time. Its own write could undo that one, so it was not sent.`,
  );
}
