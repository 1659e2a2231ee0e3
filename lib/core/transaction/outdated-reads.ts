import type { DataSource } from 'typeorm';
import { detached } from '../dialects/detached.js';
import type { Query } from '../dialects/query-description.js';
import type { TrackedRequest } from './tracked-request.js';

/** The reads of an attempt whose results its own writes have changed since. */
export class OutdatedReads {
  /** Those of each attempt that has a transaction. */
  static readonly open = new Set<OutdatedReads>();

  readonly signatures = new Set<string>();
  /** When the attempt's running statement was sent. */
  busySince = Infinity;
  /** How many of its reads are waiting for other attempts. */
  waits = 0;
  /** When a handler that is not known to write first waited for it. */
  waitedForSince?: number;
  private hasEnded = false;
  private ending?: Promise<true>;
  private onEnd?: () => void;

  constructor(
    readonly request: TrackedRequest,
    readonly dataSource: DataSource,
  ) {}

  /** Ask for it while the attempt is in `open`. */
  get ended(): Promise<true> {
    return (this.ending ??= detached(
      () => new Promise((resolve) => (this.onEnd = () => resolve(true))),
    ));
  }

  /** For each statement that has run in the attempt's transaction. */
  noteSent(query: Query): void {
    if (this.hasEnded) return;
    OutdatedReads.open.add(this);
    for (const { description } of this.request.reads.changedBy(query, this.dataSource)) {
      this.signatures.add(description.signature);
    }
  }

  end(): void {
    this.hasEnded = true;
    OutdatedReads.open.delete(this);
    if (this.onEnd) detached(this.onEnd);
  }
}
