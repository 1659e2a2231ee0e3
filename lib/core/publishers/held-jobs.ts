import { randomUUID } from 'node:crypto';
import { detached } from '../dialects/detached.js';
import type { HeldCall } from './publisher.js';

export interface JobOptions {
  jobId?: string | number;
  timestamp?: number;
  repeat?: unknown;
}

export interface JobSpec {
  name?: string;
  data: unknown;
  opts?: JobOptions;
}

export interface Job {
  id?: string | number;
}

/** Of Bull's and BullMQ's jobs. Before the job exists they would wait for good, or do nothing. */
const NEED_STORED_JOB = [
  'changeDelay',
  'changePriority',
  'finished',
  'log',
  'promote',
  'remove',
  'update',
  'updateData',
  'updateProgress',
  'waitUntilFinished',
];

/** Settles now what the queue would settle when it gets the job: its data, its id and its time. */
export function pinned<Spec extends JobSpec>(spec: Spec): Spec {
  const json = JSON.stringify(spec.data) as string | undefined;
  const data: unknown = json && JSON.parse(json);
  const opts = { ...spec.opts };
  // A repeatable job is known by its options, so an id would make each call a new series.
  if (!opts.repeat) {
    opts.jobId ||= randomUUID();
    opts.timestamp ??= Date.now();
  }
  return { ...spec, data, opts };
}

export interface Addition {
  readonly target: string;
  /** What the queue's method would resolve to. */
  readonly value: unknown;
  /** Each job in `value`. */
  readonly jobs: readonly Job[];
  /** A queue that cannot connect fails its caller, as it always has. */
  readonly connect: () => Promise<unknown>;
  readonly add: () => Promise<unknown>;
}

/** Gives the caller the queue's own kind of job, which works as any other once it has been added. */
export function holdJobs({ target, value, jobs, connect, add }: Addition): HeldCall {
  let added: Promise<unknown> | undefined;
  for (const job of jobs) {
    for (const name of NEED_STORED_JOB) {
      const method = Reflect.get(job, name) as ((...args: unknown[]) => unknown) | undefined;
      if (typeof method !== 'function') continue;
      const guarded = async (...args: unknown[]): Promise<unknown> => {
        if (!added) throw notAddedYet(target, name);
        await added;
        return method.apply(job, args);
      };
      Object.defineProperty(job, name, { value: guarded, configurable: true, writable: true });
    }
  }
  const connected = detached(connect);
  return { target, result: connected.then(() => value), send: () => (added = connected.then(add)) };
}

function notAddedYet(target: string, method: string): Error {
  return new Error(
    `${method}() was called on a job for ${target}, which is added only when the attempt's writes ` +
      `have committed. To use the job in the handler, add it before the first write, or in outside().`,
  );
}
