// An idle queue or a free mutex hands no promise over, so `shared-work.ts` cannot see it. What it
// guards still shows in SQL: the next request repeats a read that the last one made before its write.
import type { DataSource, QueryRunner } from 'typeorm';
import { tableWrittenBy, type Query } from '../dialects/query-description.js';
import { refused } from '../dialects/refusal.js';
import { readsWithoutLock } from '../dialects/statement-text.js';
import { within } from '../dialects/within.js';
import type { Context } from './context.js';
import { OutdatedReads } from './outdated-reads.js';
import type { TrackedRequest } from './tracked-request.js';

/** A statement that takes this long may be waiting for a lock of the request that waits for it. */
const BLOCKED_AFTER = 250;
/** The attempt may be waiting for the reader, as for a callback, or for the connection that it holds. */
const SHORT_WAIT = 1000;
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
  const { reads } = request;
  const dataSource = runner.connection;
  const read = readsWithoutLock(query.text) ? reads.add(query, dataSource) : undefined;
  reads.noteWrite(query, dataSource);
  const refusal = refuseIfStale(query, dataSource, request);
  if (refusal || !read) return refusal;

  const rivals = [...OutdatedReads.open].filter(
    (each) =>
      each.signatures.size > 0 &&
      each.dataSource === dataSource &&
      each.signatures.has(read.description.signature) &&
      !each.request.isRelatedTo(request),
  );
  const own = attempt?.outdatedReads?.dataSource === dataSource ? attempt.outdatedReads : undefined;
  // If it has outdated the read side by side with them, nothing guards that read.
  if (rivals.length === 0 || own?.signatures.has(read.description.signature)) return undefined;

  const isInOwnTransaction = runner.isTransactionActive && !('writer' in runner);
  const holdsLocks = isInOwnTransaction || (own !== undefined && OutdatedReads.open.has(own));
  const start = performance.now();
  const deadlineFor = (rival: OutdatedReads): number => {
    // What goes on after its answer is never refused, so only the wait protects it.
    const expectsWrite = request.isOver || reads.writeAfter(query, dataSource) !== undefined;
    if (!expectsWrite) return (rival.waitedForSince ??= start) + SHORT_WAIT;
    return start + (isInOwnTransaction ? SHORT_WAIT : rival.request.patience);
  };
  const waitFor = async (rival: OutdatedReads): Promise<void> => {
    const { ended } = rival;
    do {
      // A refusal here would fail bursts that no queue guards, and that the app has always served.
      if (holdsLocks && isHeldUp(rival)) return;
      if (performance.now() > deadlineFor(rival)) {
        if (!isInOwnTransaction) reads.markStale(read);
        return;
      }
    } while (!(await within(CHECK_EVERY, ended)));
  };
  if (own) own.waits++;
  return Promise.all(rivals.map(waitFor)).then(() => {
    if (own) own.waits--;
    // The read may be a part of a write.
    return refuseIfStale(query, dataSource, request);
  });
}

/** What a request leaves running after its answer, such as an interval, must not fail for good. */
function refuseIfStale(
  query: Query,
  dataSource: DataSource,
  request: TrackedRequest,
): Promise<never> | undefined {
  if (!request.reads.reliesOnStale(query, dataSource) || request.isOver) return undefined;
  const table = tableWrittenBy(query, dataSource.options.type);
  return Promise.reject(
    refused(
      `This request read "${table}" while another had changed those rows and did not commit in ` +
        `time. Its own write could undo that one, so it was not sent.`,
    ),
  );
}

/** Whether the attempt is waiting itself, and so perhaps for its own waiter. */
function isHeldUp({ waits, request, busySince }: OutdatedReads): boolean {
  return waits > 0 || request.hasDependencies || performance.now() - busySince > BLOCKED_AFTER;
}
