import {
  holdJobs,
  pinned,
  type Addition,
  type Job,
  type JobOptions,
  type JobSpec,
} from '../held-jobs.js';
import type { Publisher } from '../publisher.js';

interface BullmqJob extends Job {
  asJSON(): unknown;
  validateOptions?(json: unknown): void;
}

/** `Job`, `queueFromNode` and both `validate…` methods are protected members of BullMQ's classes. */
interface Producer {
  Job: new (queue: object, ...args: unknown[]) => BullmqJob;
  waitUntilReady(): Promise<unknown>;
}

interface Queue extends Producer {
  name: string;
  defaultJobOptions?: JobOptions;
}

interface FlowProducer extends Producer {
  opts: { prefix?: string };
  queueFromNode(flow: Flow, ...rest: unknown[]): object;
  validateFlowJobs?(flows: Flow[]): void;
}

interface Flow extends JobSpec {
  queueName: string;
  prefix?: string;
  children?: Flow[];
}

interface JobNode {
  job: Job;
  children?: JobNode[];
}

type Add = (...args: unknown[]) => Promise<unknown>;

export const bullmqQueue: Publisher<Queue> = {
  signature: ['add', 'addBulk', 'waitUntilReady', 'getJobCounts'],
  methods: {
    add(queue, add: Add, name: string, data: unknown, opts?: JobOptions) {
      const spec = pinned({ name, data, opts });
      const job = queueJob(queue, spec);
      return holdJobs({
        ...about(queue),
        value: job,
        jobs: [job],
        add: () => add(name, spec.data, spec.opts),
      });
    },
    addBulk(queue, addBulk: Add, given: JobSpec[]) {
      const specs = given.map(pinned);
      const jobs = specs.map((spec) => queueJob(queue, spec));
      return holdJobs({ ...about(queue), value: jobs, jobs, add: () => addBulk(specs) });
    },
  },
};

export const bullmqFlowProducer: Publisher<FlowProducer> = {
  signature: ['add', 'addBulk', 'waitUntilReady', 'getFlow'],
  methods: {
    add(producer, add: Add, given: Flow, options?: unknown) {
      const flow = pinnedFlow(given);
      const node = nodeOf(producer, flow);
      return holdJobs({
        ...aboutFlows(producer, [flow]),
        value: node,
        jobs: jobsIn(node),
        add: () => add(flow, options),
      });
    },
    addBulk(producer, addBulk: Add, given: Flow[]) {
      const flows = given.map(pinnedFlow);
      const nodes = flows.map((flow) => nodeOf(producer, flow));
      return holdJobs({
        ...aboutFlows(producer, flows),
        value: nodes,
        jobs: nodes.flatMap(jobsIn),
        add: () => addBulk(flows),
      });
    },
  },
};

type About = Pick<Addition, 'target' | 'connect'>;

function about(queue: Queue): About {
  return { target: `queue "${queue.name}"`, connect: () => queue.waitUntilReady() };
}

function aboutFlows(producer: FlowProducer, flows: Flow[]): About {
  const names = [...new Set(flows.map(({ queueName }) => queueName))].join('", "');
  return { target: `queue "${names}"`, connect: () => producer.waitUntilReady() };
}

function queueJob(queue: Queue, spec: JobSpec): Job {
  return checkedJob(queue, queue, { ...spec, opts: { ...queue.defaultJobOptions, ...spec.opts } });
}

/** After the commit, a refusal of its options would reach nobody. */
function checkedJob(producer: Producer, queue: object, { name, data, opts }: JobSpec): Job {
  const job = new producer.Job(queue, name, data, opts, opts?.jobId);
  job.validateOptions?.(job.asJSON());
  return job;
}

function pinnedFlow(flow: Flow): Flow {
  return { ...pinned(flow), children: flow.children?.map(pinnedFlow) };
}

function nodeOf(producer: FlowProducer, flow: Flow): JobNode {
  producer.validateFlowJobs?.([flow]);
  const job = checkedJob(producer, queueOf(producer, flow), flow);
  const children = flow.children?.map((child) => nodeOf(producer, child));
  return children?.length ? { job, children } : { job };
}

/** Before version 6, BullMQ takes the queue's keys ahead of its prefix. */
function queueOf(producer: FlowProducer, flow: Flow): object {
  const prefix = flow.prefix || producer.opts.prefix;
  if (producer.queueFromNode.length === 2) return producer.queueFromNode(flow, prefix);
  const Keys = (Reflect.get(producer, 'queueKeys') as object).constructor as new (
    prefix?: string,
  ) => object;
  return producer.queueFromNode(flow, new Keys(prefix), prefix);
}

function jobsIn({ job, children = [] }: JobNode): Job[] {
  return [job, ...children.flatMap(jobsIn)];
}
