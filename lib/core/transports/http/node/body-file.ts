import type { FileHandle } from 'node:fs/promises';
import { Writable, type Readable } from 'node:stream';
import { openTemporaryFile } from './temporary-file.js';

const QUEUED_BYTES = 1024 * 1024;

/** A response body that waits on disk, to be read once. */
export class BodyFile {
  private file!: FileHandle;
  private readonly writer: Writable;
  private draining?: Promise<void>;
  private onDrain?: () => void;

  constructor(onError: (error: Error) => void) {
    this.writer = new Writable({
      highWaterMark: QUEUED_BYTES,
      autoDestroy: false,
      construct: (done) => void this.open().then(() => done(), done),
      writev: (writes, done) => {
        const bytes = Buffer.concat(writes.map(({ chunk }) => chunk as Buffer));
        this.file.appendFile(bytes).then(() => done(), done);
      },
      destroy: (_error, done) => void this.close().then(() => done(null)),
    });
    this.writer.on('error', onError);
    this.writer.on('drain', () => this.onDrain?.()).on('close', () => this.onDrain?.());
  }

  write(bytes: Buffer): boolean {
    return this.writer.write(bytes);
  }

  /** Also resolves once the file is discarded. */
  drained(): Promise<void> {
    return (this.draining ??= new Promise((resolve) => {
      this.onDrain = () => resolve((this.draining = undefined));
    }));
  }

  end(bytes: Buffer, onWritten: () => void): void {
    this.writer.once('finish', onWritten).end(bytes);
  }

  /** The file closes with the stream. */
  read(): Readable {
    return this.file.createReadStream({ start: 0 });
  }

  discard(): void {
    this.writer.destroy();
  }

  private async open(): Promise<void> {
    this.file = await openTemporaryFile();
  }

  private async close(): Promise<void> {
    await (this.file as FileHandle | undefined)?.close().catch(() => undefined);
  }
}
