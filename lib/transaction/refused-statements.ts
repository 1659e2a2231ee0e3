import { Logger } from '@nestjs/common';
import { currentAttempts } from './context.js';

const REFUSED = Symbol.for('nestjs-typeorm-idempotency.refused');
const WATCHING = Symbol.for('nestjs-typeorm-idempotency.watching');
const MAX_CAUSES = 8;

type Emit = (event: string, ...args: unknown[]) => boolean;

/** The error for a statement that would have run without the module. */
export function refused(message: string): Error {
  return blameModule(new Error(message));
}

/**
 * Code that does not await a write has no handler for its failure, and Node ends the process for
 * that. Where the module caused the failure, it is logged instead.
 */
export function blameModule<T>(error: T): T {
  if (typeof error === 'object' && error !== null) Reflect.defineProperty(error, REFUSED, {});
  for (const attempt of currentAttempts()) attempt.hasRefused = true;
  watchProcess();
  return error;
}

/** Not a listener: one would turn Node's default off for every other error, and stop none of the app's. */
function watchProcess(): void {
  if (WATCHING in process) return;
  const emit = process.emit.bind(process) as Emit;
  const filtered: Emit = (event, ...args) => {
    const isUnhandled = event === 'unhandledRejection' || event === 'uncaughtException';
    // The app may have thrown an error of its own in place of ours. Node keeps a promise's context.
    const isInRefusedFlow = (): boolean =>
      event === 'unhandledRejection' && currentAttempts().some(({ hasRefused }) => hasRefused);
    if (!isUnhandled || !(isRefusal(args[0]) || isInRefusedFlow())) return emit(event, ...args);
    new Logger('Idempotency').error(
      'Work that nobody waited for has failed, because its attempt refused a statement.',
      (args[0] as Error | undefined)?.stack,
    );
    return true;
  };
  Object.assign(process, { [WATCHING]: true, emit: filtered });
}

function isRefusal(error: unknown, depth = 0): boolean {
  if (typeof error !== 'object' || error === null || depth > MAX_CAUSES) return false;
  return REFUSED in error || isRefusal((error as Error).cause, depth + 1);
}
