import { once, type EventEmitter } from 'node:events';
import { PassThrough, pipeline, Readable } from 'node:stream';
import type { QueryRunner } from 'typeorm';
import { within } from '../../dialects/within.js';
import type { Statement } from '../scope.js';
import { RowFile } from './row-file.js';

/** How long a consumer may leave its rows unread before the rest go to a file. */
const PATIENCE = 100;

type Rows = AsyncIterableIterator<Record<string, unknown>>;

/**
 * A statement whose rows are streamed. It has the connection until its last row is read, and its
 * consumer may be waiting for that very connection. So the rows that a consumer is not ready for go
 * to a temporary file, which frees the connection and keeps memory constant.
 */
export class StreamedStatement implements Statement {
  readonly rows = new PassThrough({ objectMode: true });
  readonly isBare = true;

  constructor(
    readonly text: string,
    readonly values: unknown[] | undefined,
    readonly isBuilt: boolean,
    readonly writer: object,
  ) {
    // A rollback may fail a stream that nobody listens to, which must not end the process.
    this.rows.on('error', () => undefined);
  }

  async sendOn(runner: QueryRunner, text = this.text): Promise<void> {
    const source = (await this.open(runner, text))[Symbol.asyncIterator]() as Rows;
    for (let row = await source.next(); !row.done; row = await source.next()) {
      if (this.rows.destroyed) return void (await source.return?.());
      if (!this.rows.write(row.value) && !(await this.drains()))
        return this.sendThroughFile(source);
    }
    this.rows.end();
  }

  private async open(runner: QueryRunner, text: string): Promise<Readable> {
    // TypeORM cannot stream from SQLite.
    if (/sqljs|sqlite/.test(runner.connection.options.type)) {
      return Readable.from((await runner.query(text, this.values)) as unknown[]);
    }
    const connection = (await runner.connect()) as EventEmitter;
    return failingWith(connection, await runner.stream(text, this.values));
  }

  private async drains(): Promise<boolean> {
    const drained = once(this.rows, 'drain').catch(() => []);
    return (await within(PATIENCE, drained)) !== undefined || this.rows.destroyed;
  }

  /** Resolves once `source` is read to its end, however far the consumer is. */
  private async sendThroughFile(source: Rows): Promise<void> {
    const file = await RowFile.create().catch(async (error: unknown) => {
      await source.return?.();
      throw error;
    });
    try {
      await file.write(source);
    } catch (error) {
      await file.close();
      throw error;
    }
    if (this.rows.destroyed) return file.close();
    pipeline(file.read(), this.rows, () => void file.close());
  }
}

/** The same rows. The drivers' own streams never end if their connection is lost. */
function failingWith(connection: EventEmitter, source: Readable): Readable {
  const rows = new PassThrough({ objectMode: true });
  const fail = (error?: Error): void => {
    rows.destroy(error ?? new Error('The connection was lost before the last row of the stream.'));
  };
  connection.on('error', fail).on('end', fail);
  source.on('error', fail);
  rows.once('close', () => {
    connection.off('error', fail).off('end', fail);
    source.destroy();
  });
  return source.pipe(rows);
}
