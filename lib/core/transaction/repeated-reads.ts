// An idle queue or a free mutex hands no promise over, so `shared-work.ts` cannot see it. What it
// guards still shows in SQL: the next request repeats a read that the last one made before its write.
import type { DataSource, QueryRunner } from 'typeorm';
import {
  changes,
  describeRead,
  describeWrite,
  tableWrittenBy,
  type Query,
  type ReadDescription,
} from '../dialects/query-description.js';
import { refused } from '../dialects/refusal.js';
import { mayWrite, readsWithoutLock } from '../dialects/statement-text.js';
import { within } from '../dialects/within.js';
import type { Context } from './context.js';
import { OutdatedReads } from './outdated-reads.js';
import { ReadHistory } from './read-history.js';
import type { TrackedRequest } from './tracked-request.js';

/** A statement that takes this long may be waiting for a lock of the request that waits for it. */
const BLOCKED_AFTER = 250;
/** The attempt may be waiting for the reader, as for a callback, or for the connection that it holds. */
const SHORT_WAIT = 1000;
const CHECK_EVERY = 50;

interface RepeatedRead extends ReadDescription {
  readonly text: string;
  readonly dataSource: DataSource;
  /** It was sent while the attempt was still open, and a write must not rely on it. */
  isStale: boolean;
}

/** By their signatures. */
const repeatedReads = new WeakMap<TrackedRequest, Map<string, RepeatedRead>>();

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
  const refusal = checkWrite(query, dataSource, request);
  if (refusal) return Promise.reject(refusal);
  if (!readsWithoutLock(query.text)) return undefined;

  const own = attempt?.outdatedReads?.dataSource === dataSource ? attempt.outdatedReads : undefined;
  own?.noteRead(query);
  const writers = [...OutdatedReads.open].filter(
    (each) =>
      each.signatures.size > 0 &&
      each.dataSource === dataSource &&
      !each.request.isRelatedTo(request),
  );
  if (writers.length === 0) return undefined;
  const read = { ...describeRead(query), text: query.text, dataSource, isStale: false };
  const rivals = writers.filter(({ signatures }) => signatures.has(read.signature));
  // If it has outdated the read side by side with them, nothing guards that read.
  if (rivals.length === 0 || own?.signatures.has(read.signature)) return undefined;
  const reads = repeatedReads.get(request) ?? new Map<string, RepeatedRead>();
  repeatedReads.set(request, reads.set(read.signature, read));

  const history = ReadHistory.of(dataSource, request.handlerName);
  const isInOwnTransaction = runner.isTransactionActive && !('writer' in runner);
  const holdsLocks = isInOwnTransaction || (own !== undefined && OutdatedReads.open.has(own));
  const start = performance.now();
  /** Only a handler that goes on to write has a reason to wait for long. */
  const patienceFor = (rival: OutdatedReads): number => {
    const followUp = history.after(read.text);
    if (followUp === 'nothing') return 0;
    const { patience } = rival.request;
    return followUp && !isInOwnTransaction ? patience : Math.min(patience, SHORT_WAIT);
  };
  const waitFor = async (rival: OutdatedReads): Promise<void> => {
    const { ended } = rival;
    do {
      // A refusal here would fail bursts that no queue guards, and that the app has always served.
      if (holdsLocks && isHeldUp(rival)) return;
      if (performance.now() - start >= patienceFor(rival)) {
        read.isStale = !isInOwnTransaction;
        return history.note(read.text, 'nothing');
      }
    } while (!(await within(CHECK_EVERY, ended)));
  };
  if (own) own.waits++;
  return Promise.all(rivals.map(waitFor)).then(() => void (own && own.waits--));
}

/** Notes a write to the rows of a repeated read, and gives its refusal if that read was stale. */
function checkWrite(
  query: Query,
  dataSource: DataSource,
  request: TrackedRequest,
): Error | undefined {
  const reads = repeatedReads.get(request);
  const driver = dataSource.options.type;
  if (!reads || request.isOver || !mayWrite(query.text, driver)) return undefined;
  const table = tableWrittenBy(query, driver);
  const write = describeWrite(query);
  const changed = [...reads.values()].filter(
    (read) => read.dataSource === dataSource && read.tables.has(table) && changes(write, read),
  );
  const history = ReadHistory.of(dataSource, request.handlerName);
  for (const { text } of changed) history.note(text, write.values ? 'insert' : 'update');
  if (!changed.some(({ isStale }) => isStale)) return undefined;
  return refused(
    `This request read "${table}" while another had changed those rows and did not commit in ` +
      `time. Its own write could undo that one, so it was not sent.`,
  );
}

/** Whether the attempt is waiting itself, and so perhaps for its own waiter. */
function isHeldUp({ waits, request, busySince }: OutdatedReads): boolean {
  return waits > 0 || request.hasDependencies || performance.now() - busySince > BLOCKED_AFTER;
}
