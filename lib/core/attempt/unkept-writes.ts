import { Logger } from '@nestjs/common';
import type { Operation } from '../operation/operation.js';
import type { Ending } from './ending.js';

/** Keyed by the `keepWrites` function, since each call of `run()` resolves its operation anew. */
const warned = new WeakMap<object, Set<string>>();

/** Writes commit only with a record, so `keepWrites` does nothing for a status that gets none. */
export function warnOfUnkeptWrites(ending: Ending, operation: Operation): void {
  const { name, keepWrites, record } = operation;
  if (!keepWrites || ending.kind === 'abandoned' || ending.kind === 'overtaken') return;
  const { status } = ending;
  if (status < 400 || record(status) || !keepWrites(status)) return;

  const names = warned.get(keepWrites) ?? new Set();
  if (names.has(name)) return;
  warned.set(keepWrites, names.add(name));
  new Logger('Idempotency').warn(
    `"keepWrites" of "${name}" accepts ${status}, but that status is not recorded, so its writes ` +
      `are rolled back. Have "record" accept it too, or make the write in outside().`,
  );
}
