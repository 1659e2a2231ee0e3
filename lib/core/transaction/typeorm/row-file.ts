import { randomUUID } from 'node:crypto';
import { open, unlink, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';

const PAGE_BYTES = 1024 * 1024;

/** The classes that `deserialize` restores. */
const RESTORED = new Set<unknown>([Object, Array, Date, Buffer].map((type) => type.prototype));

/** Nobody closes the file of a stream that the app has forgotten. */
const forgotten = new FinalizationRegistry<FileHandle>((file) => void file.close());

type Row = Record<string, unknown>;

interface Page {
  readonly bytes: number;
  /** By row, the values that would lose their class in a file, such as PostgreSQL's intervals. */
  readonly inMemory: Map<number, Row>;
}

function isRestored(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'function';
  if (!RESTORED.has(Object.getPrototypeOf(value))) return false;
  return Buffer.isBuffer(value) || Object.values(value).every(isRestored);
}

/** Rows that wait for their consumer in a temporary file. It has no name, so no crash leaves it. */
export class RowFile {
  private readonly pages: Page[] = [];

  static async create(): Promise<RowFile> {
    const path = join(tmpdir(), `idempotency-${randomUUID()}`);
    const created = new RowFile(await open(path, 'wx+', 0o600));
    await unlink(path);
    return created;
  }

  private constructor(private readonly file: FileHandle) {
    forgotten.register(this, file);
  }

  async write(rows: AsyncIterable<Row>): Promise<void> {
    let page: Buffer[] = [];
    let inMemory = new Map<number, Row>();
    let bytes = 0;
    for await (const row of rows) {
      const columns = Object.keys(row).filter((column) => !isRestored(row[column]));
      const kept = Object.fromEntries(columns.map((column) => [column, row[column]]));
      if (columns.length > 0) inMemory.set(page.length, kept);
      for (const column of columns) row[column] = null;

      const serialized = serialize(row);
      page.push(serialized);
      bytes += serialized.length;
      if (bytes < PAGE_BYTES) continue;
      await this.writePage(page, inMemory);
      [page, inMemory, bytes] = [[], new Map<number, Row>(), 0];
    }
    await this.writePage(page, inMemory);
  }

  async *read(): AsyncGenerator<Row> {
    let position = 0;
    for (const { bytes, inMemory } of this.pages) {
      const { buffer } = await this.file.read(Buffer.alloc(bytes), 0, bytes, position);
      position += bytes;
      for (const [index, row] of (deserialize(buffer) as Buffer[]).entries()) {
        yield Object.assign(deserialize(row) as Row, inMemory.get(index));
      }
    }
  }

  close(): Promise<void> {
    return this.file.close();
  }

  private async writePage(rows: Buffer[], inMemory: Page['inMemory']): Promise<void> {
    const page = serialize(rows);
    await this.file.appendFile(page);
    this.pages.push({ bytes: page.length, inMemory });
  }
}
