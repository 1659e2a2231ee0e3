import type { DataSource } from 'typeorm';
import {
  changes,
  describeRead,
  describeWrite,
  tableWrittenBy,
  type Query,
  type ReadDescription,
  type WriteDescription,
} from '../dialects/query-description.js';
import { mayWrite } from '../dialects/statement-text.js';
import { ReadHistory, type WriteKind } from './read-history.js';

/** A read comes shortly before the write that it decides on, so older ones are forgotten. */
const RECENT_READS = 100;
/** The module guards these with locks and versions of its own. */
const OWN_TABLE = /idempotency_/;

export class Read {
  private described?: ReadDescription;

  constructor(
    readonly query: Query,
    readonly dataSource: DataSource,
  ) {}

  get description(): ReadDescription {
    return (this.described ??= describeRead(this.query));
  }
}

/** What a request has read, together with the jobs that it runs. */
export class RequestReads {
  private readonly recent: Read[] = [];
  private stale?: Read[];

  constructor(private readonly handlerName: string) {}

  add(query: Query, dataSource: DataSource): Read {
    const read = new Read(query, dataSource);
    if (this.recent.push(read) > RECENT_READS) this.recent.shift();
    return read;
  }

  /** It has missed another attempt's write, so no write may rely on it. */
  markStale(read: Read): void {
    this.stale = [...(this.stale ?? []).slice(1 - RECENT_READS), read];
  }

  /** What this handler has ever done to the rows of such a read, in any request. */
  writeAfter({ text }: Query, dataSource: DataSource): WriteKind | undefined {
    return ReadHistory.of(dataSource, this.handlerName).writeAfter(text);
  }

  /** The recent reads whose results the statement may change. */
  changedBy(query: Query, dataSource: DataSource): Read[] {
    return changedBy(query, dataSource, this.recent).reads;
  }

  /** Keeps the history. Call it for each statement, before that is sent. */
  noteWrite(query: Query, dataSource: DataSource): void {
    const { reads, kind } = changedBy(query, dataSource, this.recent);
    for (const read of reads) {
      ReadHistory.of(dataSource, this.handlerName).note(read.query.text, kind);
    }
  }

  /** Whether the statement may change the rows of a stale read. */
  reliesOnStale(query: Query, dataSource: DataSource): boolean {
    return this.stale !== undefined && changedBy(query, dataSource, this.stale).reads.length > 0;
  }
}

function changedBy(
  query: Query,
  dataSource: DataSource,
  all: readonly Read[],
): { reads: Read[]; kind: WriteKind } {
  const driver = dataSource.options.type;
  const table = all.length > 0 && mayWrite(query.text, driver) && tableWrittenBy(query, driver);
  if (!table || OWN_TABLE.test(table)) return { reads: [], kind: 'update' };
  let write: WriteDescription | undefined;
  const reads = all.filter(
    (read) =>
      read.dataSource === dataSource &&
      read.description.tables.has(table) &&
      changes((write ??= describeWrite(query)), read.description),
  );
  return { reads, kind: write?.values ? 'insert' : 'update' };
}
