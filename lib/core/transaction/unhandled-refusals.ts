import { Logger } from '@nestjs/common';
import { isRefusal } from '../dialects/refusal.js';
import type { Overrides } from './typeorm/overrides.js';

type Emit = (event: string, ...args: unknown[]) => boolean;

/**
 * Code that does not await a write has no handler for its failure, and Node ends the process for
 * that. Where the module refused the write, it is logged instead. A listener would not do: it would
 * turn Node's default off for every other error, and stop none of the app's own listeners.
 */
export function logUnhandledRefusals(overrides: Overrides): void {
  const emit = process.emit.bind(process) as Emit;
  overrides.set(process, 'emit', (event: string, ...args: unknown[]): boolean => {
    const isUnhandled = event === 'unhandledRejection' || event === 'uncaughtException';
    if (!isUnhandled || !isRefusal(args[0])) return emit(event, ...args);
    new Logger('Idempotency').error(
      'Work that nobody waited for has failed, because its attempt refused a statement.',
      (args[0] as Error).stack,
    );
    return true;
  });
}
