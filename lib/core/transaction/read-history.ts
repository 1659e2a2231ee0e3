import type { DataSource } from 'typeorm';

export type WriteKind = 'insert' | 'update';

/** The texts of a handler's reads vary with the lengths of lists, so only so many are kept. */
const MAX_TEXTS = 1000;

const histories = new WeakMap<DataSource, Map<string, ReadHistory>>();

/** The reads of one handler that it has followed with a write to their rows, since the app started. */
export class ReadHistory {
  private readonly writes = new Map<string, WriteKind>();

  static of(dataSource: DataSource, handlerName: string): ReadHistory {
    const byHandler = histories.get(dataSource) ?? new Map<string, ReadHistory>();
    const history = byHandler.get(handlerName) ?? new ReadHistory();
    histories.set(dataSource, byHandler.set(handlerName, history));
    return history;
  }

  /** `update` if there has ever been one, or a delete. */
  writeAfter(text: string): WriteKind | undefined {
    return this.writes.get(text);
  }

  note(text: string, kind: WriteKind): void {
    const { writes } = this;
    if (writes.get(text) !== 'update') writes.set(text, kind);
    if (writes.size > MAX_TEXTS) writes.delete(writes.keys().next().value as string);
  }
}
