import type { DataSource } from 'typeorm';
import { detached } from '../dialects/detached.js';
import type { Query } from '../dialects/query-conditions.js';
import {
  asksForSameRows,
  changes,
  describeRead,
  describeWrite,
  tableWrittenBy,
  type ReadDescription,
} from '../dialects/query-description.js';
import type { TrackedRequest } from './tracked-request.js';

/** A read comes shortly before the write that it decides on, so older ones are forgotten. */
const RECENT_READS = 100;
/** The module guards these with locks and versions of its own. */
const OWN_TABLE = /idempotency_/;

/** The texts of an operation's reads vary with the lengths of lists, so only so many are kept. */
const MAX_TEXTS = 1000;

/** For each operation, the text of the reads whose rows it has gone on to update or delete. */
const readsBeforeUpdates = new WeakMap<object, Set<string>>();

/** The reads whose results an attempt's uncommitted writes have changed. */
export class OutdatedReads {
  /** Those of each attempt that has a transaction. */
  static readonly open = new Set<OutdatedReads>();

  /** When the attempt's running statement was sent. */
  busySince = Infinity;
  /** How many of its reads are waiting for other attempts. */
  waits = 0;
  /** For each table that was written, the selectors of those reads. */
  private readonly selectors = new Map<string, Set<string>>();
  private waitedForSince?: number;
  private recent: { query: Query; description?: ReadDescription }[] = [];
  private hasEnded = false;
  private ending?: Promise<true>;
  private onEnd?: () => void;

  constructor(
    readonly request: TrackedRequest,
    readonly dataSource: DataSource,
    private readonly operation: object,
  ) {}

  /** Ask for it while the attempt is in `open`. */
  get ended(): Promise<true> {
    return (this.ending ??= detached(
      () => new Promise((resolve) => (this.onEnd = () => resolve(true))),
    ));
  }

  get isEmpty(): boolean {
    return this.selectors.size === 0;
  }

  /** Whether others have waited for it as long as they should, from when the first of them had to. */
  isOverdue(): boolean {
    return performance.now() - (this.waitedForSince ??= performance.now()) > this.request.patience;
  }

  /**
   * The tables in which the attempt has changed what `read` asks for. What the reader has changed too,
   * side by side with it, does not count: no queue can be guarding that.
   */
  tablesChangedFor({ tables, selectors }: ReadDescription, reader?: OutdatedReads): string[] {
    return [...tables].filter((table) =>
      selectors.some((selector) => this.has(table, selector) && !reader?.has(table, selector)),
    );
  }

  noteRead(query: Query): void {
    if (!this.hasEnded && this.recent.push({ query }) > RECENT_READS) this.recent.shift();
  }

  /** For each statement that has run in the attempt's transaction. */
  noteSent(query: Query, isWrite: boolean): void {
    if (this.hasEnded) return;
    OutdatedReads.open.add(this);
    // A new row counts only for a read that came before it.
    if (!isWrite || (this.recent.length === 0 && /^\s*INSERT\b/i.test(query.text))) return;
    const { dataSource } = this;
    const table = tableWrittenBy(query, dataSource.options.type);
    if (!table || OWN_TABLE.test(table)) return;
    const write = describeWrite(query, dataSource);
    this.add(table, write.selectors);
    this.recent = this.recent.filter((each) => {
      const read = (each.description ??= describeRead(each.query, dataSource));
      if (!read.tables.has(table) || !changes(write, read)) return true;
      // Of a list of keys, only those that it has written are out of date.
      if (!asksForSameRows(write, read)) this.add(table, read.selectors);
      if (!write.values) this.noteUpdateAfter(each.query);
      return false;
    });
  }

  /** Whether the operation has ever followed such a read with an update of its rows. */
  leadsToUpdate({ text }: Query): boolean {
    return readsBeforeUpdates.get(this.operation)?.has(text) ?? false;
  }

  end(): void {
    this.hasEnded = true;
    OutdatedReads.open.delete(this);
    if (this.onEnd) detached(this.onEnd);
  }

  private has(table: string, selector: string): boolean {
    return this.selectors.get(table)?.has(selector) ?? false;
  }

  private add(table: string, selectors: readonly string[]): void {
    for (const selector of selectors) {
      this.selectors.set(table, (this.selectors.get(table) ?? new Set<string>()).add(selector));
    }
  }

  private noteUpdateAfter({ text }: Query): void {
    const texts = readsBeforeUpdates.get(this.operation) ?? new Set();
    if (texts.size < MAX_TEXTS) readsBeforeUpdates.set(this.operation, texts.add(text));
  }
}
