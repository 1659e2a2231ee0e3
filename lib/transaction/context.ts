import { AsyncLocalStorage } from 'node:async_hooks';
import type { DataSource } from 'typeorm';
import type { Host, Scope } from './scope.js';

interface Frame {
  readonly dataSource: DataSource;
  readonly scope: Scope;
  /** The attempt's own innermost scope, where `scope` is one that does not join it. */
  readonly attemptScope: Scope | undefined;
}

const STORAGE = Symbol.for('nestjs-typeorm-idempotency.frames');

/**
 * One storage for the process: Node 20 charges every promise for each storage, and a decorator has
 * no app to ask. Each frame names its data source, which keeps apps apart.
 */
const storage = ((globalThis as { [STORAGE]?: AsyncLocalStorage<readonly Frame[]> })[STORAGE] ??=
  new AsyncLocalStorage());

function frameOf(dataSource: DataSource): Frame | undefined {
  return storage.getStore()?.find((frame) => frame.dataSource === dataSource);
}

function framesWith(dataSource: DataSource, scope: Scope | undefined): Frame[] {
  const frames = storage.getStore()?.filter((frame) => frame.dataSource !== dataSource) ?? [];
  if (!scope) return frames;
  const attemptScope = scope.host.isAttempt ? scope : currentAttemptScope(dataSource);
  frames.push({ dataSource, scope, attemptScope });
  return frames;
}

/** The scope that the calling flow was started in. It may have ended since. */
export function currentScope(dataSource: DataSource): Scope | undefined {
  return frameOf(dataSource)?.scope;
}

export function currentAttemptScope(dataSource: DataSource): Scope | undefined {
  return frameOf(dataSource)?.attemptScope;
}

/** The attempts that the calling flow runs in, on any data source, from the outside in. */
export function currentAttempts(): Host[] {
  return storage.getStore()?.flatMap(({ attemptScope }) => attemptScope?.host ?? []) ?? [];
}

export function runInScope<T>(dataSource: DataSource, scope: Scope | undefined, work: () => T): T {
  return storage.run(framesWith(dataSource, scope), work);
}

/** For a transaction that has no callback: the rest of the calling flow continues in `scope`. */
export function continueInScope(dataSource: DataSource, scope: Scope): void {
  storage.enterWith(framesWith(dataSource, scope));
}

/** Tells the innermost attempt that its pipes have passed and its handler is about to run. */
export function markHandlerEntry(): void {
  storage.getStore()?.at(-1)?.attemptScope?.host.markHandlerEntry?.();
}
