import { AsyncLocalStorage, executionAsyncResource } from 'node:async_hooks';
import type { DataSource } from 'typeorm';
import type { Scope, TransactionOwner } from './scope.js';
import { TrackedRequest } from './tracked-request.js';

interface Frame {
  readonly dataSource: DataSource;
  readonly scope: Scope;
  /** The attempt's own innermost scope, where `scope` is one that does not join it. */
  readonly attemptScope: Scope | undefined;
}

/** Whose work the calling code is. */
export interface Context {
  /** The transaction that it runs in on each data source, from the outside in. */
  readonly frames: readonly Frame[];
  /** The attempt whose key it spends. Work that is meant to stand alone has none. */
  readonly attempt?: TransactionOwner;
  readonly request?: TrackedRequest;
}

const STORAGE = Symbol.for('nestjs-typeorm-idempotency.context');

/**
 * One storage for the process: Node 20 charges every promise for each storage, and a decorator has
 * no app to ask. Each frame names its data source, which keeps apps apart.
 */
const storage = ((globalThis as { [STORAGE]?: AsyncLocalStorage<Context> })[STORAGE] ??=
  new AsyncLocalStorage());

/**
 * After a rollback, the handler's own stragglers are refused. What a timer begins then is not the
 * handler's, and nor is the work of a queue that it once started, so these leave the attempt here.
 */
export function currentContext(): Context | undefined {
  const context = storage.getStore();
  if (!context?.attempt?.isUndone || context.frames.length === 0) return context;
  if (!context.request?.servesOthers && !isInTimerCallback()) return context;
  const left = { frames: [], attempt: context.attempt, request: new TrackedRequest() };
  storage.enterWith(left);
  return left;
}

/** A handler that resumes from a sleep runs in a promise's callback, and not in the timer's. */
function isInTimerCallback(): boolean {
  return executionAsyncResource().constructor?.name === 'Timeout';
}

function frameOf(dataSource: DataSource): Frame | undefined {
  return currentContext()?.frames.find((frame) => frame.dataSource === dataSource);
}

function contextWith(dataSource: DataSource, scope: Scope | undefined): Context {
  const { frames: all = [], attempt, request } = currentContext() ?? {};
  const frames = all.filter((frame) => frame.dataSource !== dataSource);
  if (!scope) return { frames, request };
  const { owner } = scope;
  if (owner.isAttempt) {
    frames.push({ dataSource, scope, attemptScope: scope });
    return { frames, attempt: owner, request: owner.request };
  }
  frames.push({ dataSource, scope, attemptScope: currentAttemptScope(dataSource) });
  return { frames, attempt, request };
}

/** The scope that the calling flow was started in. It may have ended since. */
export function currentScope(dataSource: DataSource): Scope | undefined {
  return frameOf(dataSource)?.scope;
}

export function currentAttemptScope(dataSource: DataSource): Scope | undefined {
  return frameOf(dataSource)?.attemptScope;
}

export function runInScope<T>(dataSource: DataSource, scope: Scope | undefined, work: () => T): T {
  return storage.run(contextWith(dataSource, scope), work);
}

/** For a transaction that has no callback: the rest of the calling flow continues in `scope`. */
export function continueInScope(dataSource: DataSource, scope: Scope): void {
  storage.enterWith(contextWith(dataSource, scope));
}

/** Runs `work` in the caller's transactions, as part of another request or of none. */
export function runInRequest<T>(request: TrackedRequest | undefined, work: () => T): T {
  const { frames = [], attempt } = storage.getStore() ?? {};
  return storage.run({ frames, attempt, request }, work);
}

/** Tells the innermost attempt that its pipes have passed and its handler is about to run. */
export function markHandlerEntry(): void {
  storage.getStore()?.attempt?.markHandlerEntry?.();
}
