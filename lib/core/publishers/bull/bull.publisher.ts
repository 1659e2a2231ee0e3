import { holdJobs, pinned, type Job, type JobOptions, type JobSpec } from '../held-jobs.js';
import type { HeldCall, Publisher } from '../publisher.js';

interface Queue {
  name: string;
  defaultJobOptions?: JobOptions;
  limiter?: { groupKey?: string };
  isReady(): Promise<unknown>;
}

/** Bull exports its `Job` as a property of `Queue`. */
interface QueueClass {
  Job: new (queue: Queue, name: string, data: unknown, opts: JobOptions) => Job;
}

type Add = (...args: unknown[]) => Promise<unknown>;

const DEFAULT_NAME = '__default__';

export const bullQueue: Publisher<Queue> = {
  signature: ['add', 'addBulk', 'isReady', 'process'],
  methods: {
    add(queue, add: Add, ...args: unknown[]) {
      const [name, data, opts] = typeof args[0] === 'string' ? args : [DEFAULT_NAME, ...args];
      const spec = pinned({ name, data, opts } as JobSpec);
      return hold(queue, jobOf(queue, spec), () => add(name, spec.data, spec.opts));
    },
    addBulk(queue, addBulk: Add, given: JobSpec[]) {
      const specs = given.map(pinned);
      const jobs = specs.map((spec) => jobOf(queue, spec));
      return hold(queue, jobs, () => addBulk(specs));
    },
  },
};

function hold(queue: Queue, value: Job | Job[], add: () => Promise<unknown>): HeldCall {
  const target = `queue "${queue.name}"`;
  return holdJobs({ target, value, jobs: [value].flat(), connect: () => queue.isReady(), add });
}

function jobOf(queue: Queue, { name = DEFAULT_NAME, data, opts }: JobSpec): Job {
  const { Job } = queue.constructor as unknown as QueueClass;
  const job = new Job(queue, name, data, { ...queue.defaultJobOptions, ...opts });
  job.id = opts?.jobId === undefined ? undefined : `${opts.jobId}${groupSuffix(queue, data)}`;
  return job;
}

/** Under a limiter with groups, Bull ends each id with the job's group. */
function groupSuffix({ limiter }: Queue, data: unknown): string {
  if (!limiter?.groupKey) return '';
  const member = (value: unknown, name: string): unknown =>
    Reflect.get(Object(value) as object, name);
  return `:${String(limiter.groupKey.split('.').reduce(member, data))}`;
}
