import type { DataSource } from 'typeorm';
import { detached } from '../dialects/detached.js';
import {
  changes,
  describeRead,
  describeWrite,
  tableWrittenBy,
  type Query,
  type ReadDescription,
  type WriteDescription,
} from '../dialects/query-description.js';
import { ReadHistory } from './read-history.js';
import type { TrackedRequest } from './tracked-request.js';

/** A read comes shortly before the write that it decides on, so older ones are forgotten. */
const RECENT_READS = 100;
/** The module guards these with locks and versions of its own. */
const OWN_TABLE = /idempotency_/;

/** The reads of an attempt whose results its own writes have changed since. */
export class OutdatedReads {
  /** Those of each attempt that has a transaction. */
  static readonly open = new Set<OutdatedReads>();

  readonly signatures = new Set<string>();
  /** When the attempt's running statement was sent. */
  busySince = Infinity;
  /** How many of its reads are waiting for other attempts. */
  waits = 0;
  private readonly history: ReadHistory;
  private recent: { query: Query; description?: ReadDescription }[] = [];
  private hasEnded = false;
  private ending?: Promise<true>;
  private onEnd?: () => void;

  constructor(
    readonly request: TrackedRequest,
    readonly dataSource: DataSource,
  ) {
    this.history = ReadHistory.of(dataSource, request.handlerName);
  }

  /** Ask for it while the attempt is in `open`. */
  get ended(): Promise<true> {
    return (this.ending ??= detached(
      () => new Promise((resolve) => (this.onEnd = () => resolve(true))),
    ));
  }

  noteRead(query: Query): void {
    if (!this.hasEnded && this.recent.push({ query }) > RECENT_READS) this.recent.shift();
  }

  /** For each statement that has run in the attempt's transaction. */
  noteSent(query: Query, isWrite: boolean): void {
    if (this.hasEnded) return;
    OutdatedReads.open.add(this);
    const table =
      isWrite && this.recent.length > 0 && tableWrittenBy(query, this.dataSource.options.type);
    if (!table || OWN_TABLE.test(table)) return;
    let write: WriteDescription | undefined;
    this.recent = this.recent.filter((each) => {
      const read = (each.description ??= describeRead(each.query));
      if (!read.tables.has(table) || !changes((write ??= describeWrite(query)), read)) return true;
      this.signatures.add(read.signature);
      this.history.note(each.query.text, write.values ? 'insert' : 'update');
      return false;
    });
  }

  /** Whether the operation has ever followed such a read with an update of its rows. */
  leadsToUpdate({ text }: Query): boolean {
    return this.history.after(text) === 'update';
  }

  end(): void {
    this.hasEnded = true;
    OutdatedReads.open.delete(this);
    if (this.onEnd) detached(this.onEnd);
  }
}
