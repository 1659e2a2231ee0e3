// The queues and mutexes that apps use to run one task at a time.
import AsyncLock from 'async-lock';
import { Mutex } from 'async-mutex';
import fastq from 'fastq';
import pLimit from 'p-limit';
import pLimit3 from 'p-limit-3';
import PQueue from 'p-queue';

export type Run = <T>(task: () => Promise<T>) => Promise<T>;

export const QUEUES: Record<string, () => Run> = {
  'p-limit 3': () => pLimit3(1),
  'p-limit 6': () => pLimit(1),
  'p-queue': () => {
    const queue = new PQueue({ concurrency: 1 });
    return (task) => queue.add(task);
  },
  fastq: () => {
    const queue = fastq.promise((task) => task(), 1);
    return (task) => queue.push(task);
  },
  'async-mutex': () => {
    const mutex = new Mutex();
    return (task) => mutex.runExclusive(task);
  },
  'async-lock': () => {
    const lock = new AsyncLock();
    return (task) => lock.acquire('key', task);
  },
  'a chain of promises': () => {
    let tail: Promise<unknown> = Promise.resolve();
    return (task) => {
      const result = tail.then(task);
      tail = result.catch(() => undefined);
      return result;
    };
  },
};
