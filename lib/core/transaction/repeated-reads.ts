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
const BLOCKED_AFTER = 1000;
const CHECK_EVERY = 100;

/**
 * What a statement has to wait for, if it repeats a read that an open attempt has outdated. The read
 * itself never fails. If it cannot wait, the write that would rely on it does.
 */
export function waitIfRepeated(
  query: Query,
  runner: QueryRunner,
  { request, attempt }: Context,
): Promise<void> | undefined {
  if (!request || request.onlyReads) return undefined;
  const dataSource = runner.connection;
  if (request.staleTables && !request.isOver && mayWrite(query.text, dataSource.options.type)) {
    const table = tableWrittenBy(query);
    if (request.staleTables.has(table)) return Promise.reject(staleWrite(table));
  }
  if (!readsWithoutLock(query.text)) return undefined;

  const own = attempt?.outdatedReads?.dataSource === dataSource ? attempt.outdatedReads : undefined;
  own?.noteRead(query);
  const writers = [...OutdatedReads.open].filter(
    (each) =>
      each.tables.size > 0 &&
      each.dataSource === dataSource &&
      !each.attempt.request.isRelatedTo(request),
  );
  if (writers.length === 0) return undefined;
  const { signature } = describeRead(query);
  const rivals = writers.filter(({ tables }) => tables.has(signature));
  // If it has outdated the read side by side with them, nothing guards that read.
  if (rivals.length === 0 || own?.tables.has(signature)) return undefined;

  const holdsLocks =
    (own !== undefined && OutdatedReads.open.has(own)) ||
    (runner.isTransactionActive && !('writer' in runner));
  if (own) own.waits++;
  return Promise.all(
    rivals.map(async (rival) => {
      if (await waitFor(rival, holdsLocks)) return;
      (request.staleTables ??= new Set()).add(rival.tables.get(signature) as string);
    }),
  ).then(() => void (own && own.waits--));
}

/** False if it takes too long, or if the two may be waiting for each other. */
async function waitFor(rival: OutdatedReads, holdsLocks: boolean): Promise<boolean> {
  const { ended, attempt } = rival;
  const deadline = performance.now() + attempt.request.patience;
  const isHeldUp = (): boolean =>
    rival.waits > 0 ||
    attempt.request.hasDependencies ||
    performance.now() - rival.busySince > BLOCKED_AFTER;
  while (performance.now() < deadline && !(holdsLocks && isHeldUp())) {
    if (await within(CHECK_EVERY, ended)) return true;
  }
  return false;
}

function staleWrite(table: string): Error {
  return refused(
    `This request read "${table}" while another had uncommitted writes to those rows, and could ` +
      `not wait for it. Its own write could undo that one, so it was not sent.`,
  );
}
