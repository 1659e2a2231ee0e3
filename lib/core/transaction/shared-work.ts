// Queues, batchers and mutexes hand work from one request to another. That shows in promises: one
// that request B made, or chained onto, is settled in the async context of request A.
import { executionAsyncResource } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';
import { detached } from '../dialects/detached.js';
import { announce } from './activity.js';
import { currentContext, type Context } from './context.js';
import type { Scope } from './scope.js';
import { TrackedRequest, type Dependency } from './tracked-request.js';

const MADE_BY = Symbol('made by');
/** `TrackedRequest.workCount` when it was made. */
const MADE_AFTER = Symbol('made after');
/** Set only if that context had written by then. */
const SETTLED_IN = Symbol('settled in');

type Tagged = Promise<unknown> & {
  [MADE_BY]?: TrackedRequest;
  [MADE_AFTER]?: number;
  [SETTLED_IN]?: Context;
};

const FAILED = Promise.resolve(false);
const dependencies = new WeakMap<Scope, Dependency>();
const waits = new WeakMap<Dependency, Dependency>();

/** Makes requests depend on the writes that are handed to them. The result stops that. */
export function watchSharedWork(): () => void {
  return promiseHooks.createHook({ init: onInit, settled: onSettled }) as () => void;
}

/** For a handover that no promise shows. `queued` is the promise with which the caller has queued. */
export function takeOverFrom(context: Context | undefined, queued?: Promise<unknown>): void {
  const request = currentContext()?.request;
  if (!request || !context || !isOpen(context)) return;
  link(request, context, queued !== undefined && holdsNoWork(queued, context));
}

function onInit(promise: Tagged, parent?: Tagged): void {
  const request = currentContext()?.request;
  if (!request) return;
  promise[MADE_BY] = request;
  promise[MADE_AFTER] = TrackedRequest.workCount;
  if (!parent || parent[MADE_BY] === request) return;

  const settler = parent[SETTLED_IN];
  // A cached promise outlives the attempt that settled it, and then says nothing of its writes.
  if (settler) return void (isOpen(settler) && link(request, settler));
  const linkOnceSettled = (): void => {
    const context = parent[SETTLED_IN];
    if (context) link(request, context, holdsNoWork(parent, context));
  };
  void detached(() => Promise.prototype.then.call(parent, linkOnceSettled, linkOnceSettled));
}

function onSettled(promise: Tagged): void {
  const context = currentContext();
  if (!context?.request || !hasWritten(context, context.request)) return;
  const maker = promise[MADE_BY];
  if (maker !== context.request && isInIoCallback()) return;
  promise[SETTLED_IN] = context;
  if (maker && maker !== context.request) link(maker, context, holdsNoWork(promise, context));
}

/**
 * Whether the attempt has sent nothing since the promise was made. None of its statements was then
 * for whoever waits, as at a limiter around a provider's API.
 */
function holdsNoWork(promise: Tagged, { request }: Context): boolean {
  return (request?.lastWork ?? 0) <= (promise[MADE_AFTER] ?? -1);
}

function hasWritten(context: Context, request: TrackedRequest): boolean {
  if (request.hasCommittedWrites || request.hasDependencies || request.hasDeferredWork) return true;
  const scope = scopeOf(context);
  return scope !== undefined && (scope.owner.hasWritten || scope.hasLostWrites);
}

function isOpen(context: Context): boolean {
  const owner = scopeOf(context)?.owner;
  const isRunning = owner !== undefined && !owner.isUndone && !owner.hasCommitted;
  return isRunning || (context.request?.hasDependencies ?? false);
}

/**
 * A pooled socket keeps the async context of the request that opened it, and answers everybody in
 * that, directly or on the next tick.
 */
function isInIoCallback(): boolean {
  const resource = executionAsyncResource();
  return 'getAsyncId' in resource || ('callback' in resource && !(resource instanceof Promise));
}

/** With `onlyWaits`, the waiter goes on once those writes have ended, whether or not they commit. */
function link(waiter: TrackedRequest, context: Context, onlyWaits = false): void {
  const settler = context.request as TrackedRequest;
  if (waiter.isRelatedTo(settler)) return;
  waiter.hasTakenTurn = true;
  if (!onlyWaits) waiter.noteWork();
  const dependOn = (dependency: Dependency): void =>
    waiter.dependOn(onlyWaits ? waitFor(dependency) : dependency);
  detached(() => {
    settler.dependencies.forEach(dependOn);
    // The rollback of an inner transaction does not end the attempt's other writes.
    const scope = scopeOf(onlyWaits ? { ...context, frames: [] } : context);
    const { hasCommitted, endedAt = Infinity } = scope?.owner ?? {};
    const hasWritten = settler.hasDeferredWork || scope?.owner.hasWritten;
    if (settler.hasCommittedWrites || (hasWritten && hasCommitted)) {
      announce({ kind: 'handover', waiter, writer: settler, isCommitted: true });
      waiter.noteWriteElsewhere();
    }
    if (!scope || (hasCommitted && !scope.hasLostWrites)) return;

    // No write of a request that came later can have been in it.
    if (waiter.startedAt > endedAt) settler.servesOthers ||= scope.owner.isUndone;
    else if (scope.hasLostWrites || (hasWritten && scope.owner.isUndone))
      dependOn({ writer: settler, committed: FAILED });
    else if (hasWritten) dependOn(dependencyOn(scope, settler));
  });
}

/** In `outside()` there is no frame, but the attempt's writes are as uncommitted as before. */
function scopeOf({ frames, request }: Context): Scope | undefined {
  const scope = frames.at(-1)?.attemptScope;
  return scope?.owner.request === request ? scope : (request?.rootScope as Scope | undefined);
}

/** A rollback of the innermost open transaction is enough to undo what was handed over. */
function dependencyOn(scope: Scope, writer: TrackedRequest): Dependency {
  const open = scope.nearestOpen() as Scope;
  let dependency = dependencies.get(open);
  if (!dependency) {
    const committed = new Promise<boolean>((resolve) =>
      open.participants.push({
        afterCommit: () => resolve(true),
        afterRollback: () => resolve(false),
        afterUnknown: () => resolve(false),
      }),
    );
    dependencies.set(open, (dependency = { writer, committed }));
  }
  return dependency;
}

/** The same dependency, which a rollback does not fail. */
function waitFor(dependency: Dependency): Dependency {
  let wait = waits.get(dependency);
  if (!wait) {
    wait = { writer: dependency.writer, committed: dependency.committed.then(() => true) };
    waits.set(dependency, wait).set(wait, wait);
  }
  return wait;
}
