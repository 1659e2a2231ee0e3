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
import { isSelect } from '../dialects/statement-text.js';
import type { TrackedRequest } from './tracked-request.js';

/** A read comes shortly before the write that it decides on, so older ones are forgotten. */
const RECENT_READS = 100;
/** The module guards these with locks and versions of its own. */
const OWN_TABLE = /idempotency_/;

interface Attempt {
  readonly operation: object;
  readonly request: TrackedRequest;
}

/** The reads of an attempt whose results its own writes have changed since. */
export class OutdatedReads {
  /** Those of each attempt that has a transaction. */
  static readonly open = new Set<OutdatedReads>();

  /** Their signatures, each with the table that was written. */
  readonly tables = new Map<string, string>();
  /** When the attempt's running statement was sent. */
  busySince = Infinity;
  /** How many of its reads are waiting for other attempts. */
  waits = 0;
  private recent: { query: Query; description?: ReadDescription }[] = [];
  /** Those that other attempts of the operation have committed since its transaction began. */
  private readonly missed = new Set<string>();
  private hasEnded = false;
  private ending?: Promise<true>;
  private onEnd?: () => void;

  constructor(
    readonly attempt: Attempt,
    readonly dataSource: DataSource,
    /** Its transaction may keep a snapshot that the app has not asked for, as on MySQL. */
    private readonly keepsSnapshot: boolean,
  ) {}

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
    const table = isWrite && this.recent.length > 0 && tableWrittenBy(query);
    if (!table || OWN_TABLE.test(table)) return;
    let write: WriteDescription | undefined;
    this.recent = this.recent.filter((each) => {
      const read = (each.description ??= describeRead(each.query));
      const isOutdated = read.tables.has(table) && changes((write ??= describeWrite(query)), read);
      if (isOutdated) this.tables.set(read.signature, table);
      return !isOutdated;
    });
  }

  /** Whether its snapshot hides a write that the same handler made after this very read. */
  hasMissed(query: Query): boolean {
    return (
      this.missed.size > 0 && isSelect(query.text) && this.missed.has(describeRead(query).signature)
    );
  }

  end(mayHaveCommitted: boolean): void {
    this.hasEnded = true;
    OutdatedReads.open.delete(this);
    if (this.onEnd) detached(this.onEnd);
    if (!mayHaveCommitted || !this.keepsSnapshot) return;
    for (const other of OutdatedReads.open) {
      if (other.attempt.operation !== this.attempt.operation) continue;
      for (const signature of this.tables.keys()) other.missed.add(signature);
    }
  }
}
