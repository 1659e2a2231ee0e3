import * as bull from '@nestjs/bull';
import * as bullmq from '@nestjs/bullmq';
import { Job, QueueEvents, Worker } from 'bullmq';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import {
  Daemon,
  databases,
  describeWith,
  freePort,
  Gate,
  startApp,
  until,
  useApp,
} from '../../support/index.js';
import { Order, OrdersController, ordersOf } from './orders.js';

describeWith(['redis-server', 'redis-cli'], 'a job', (program, cli) => {
  const connection = { host: '127.0.0.1', port: 0 };
  let redis: Daemon;

  beforeAll(async () => {
    const port = String((connection.port = await freePort()));
    redis = new Daemon();
    await redis.start({
      program,
      args: ['--bind', connection.host, '--port', port, '--save', ''],
      ready: () => promisify(execFile)(cli, ['-p', port, 'ping']),
    });
  });
  afterAll(() => redis.stop());

  const withBullmq = () => [
    bullmq.BullModule.registerQueueAsync({ name: 'mail', useFactory: () => ({ connection }) }),
    bullmq.BullModule.registerFlowProducerAsync({
      name: 'flows',
      useFactory: () => ({ connection }),
    }),
  ];
  const withBull = (options = {}) => [
    bull.BullModule.registerQueueAsync({
      name: 'post',
      useFactory: () => ({ redis: connection, prefix: 'old', ...options }),
    }),
  ];
  const appWith = (imports) => ({ entities: [Order], controllers: [OrdersController], imports });

  describe.each([
    ['BullMQ', withBullmq, bullmq.getQueueToken('mail')],
    ['Bull', withBull, bull.getQueueToken('post')],
  ])('of %s', (library, imports, token) => {
    const app = useApp({ database: databases[0] }, appWith(imports()));
    const { handle, save, saveInAnother } = ordersOf(app);
    let queue;

    beforeEach(async () => {
      queue = app.nest.get(token);
      await queue.obliterate({ force: true });
    });

    /** No worker runs, so every job that was ever added is still there. */
    const stored = async () =>
      (await queue.getJobs(['waiting', 'delayed', 'prioritized'], 0, -1, true))
        .map(({ data }) => data.n)
        .sort();
    /** A job that has followed another attempt's commit shows that nothing earlier is on its way. */
    async function expectOnly(...jobs: number[]) {
      await handle(() =>
        save()
          .then(() => queue.add('send', { n: 9 }))
          .then(() => 'ok'),
      );
      await until(async () => expect(await stored()).toEqual([...jobs, 9]));
    }

    it('is added after the commit, as it was given', async () => {
      let before;
      const reply = await handle(async () => {
        await save();
        const data = { n: 1 };
        const job = await queue.add('send', data, { delay: 60_000, priority: 3 });
        data.n = 2;
        before = await stored();
        return { id: job.id, timestamp: job.timestamp };
      });
      const job = await until(() => queue.getJob(reply.json.id));

      expect(before).toEqual([]);
      expect(job).toMatchObject({
        name: 'send',
        data: { n: 1 },
        opts: { delay: 60_000, priority: 3 },
      });
      expect([job.timestamp, await job.getState()]).toEqual([reply.json.timestamp, 'delayed']);
    });

    it('keeps its own id, and its place among the jobs of its attempt', async () => {
      const reply = await handle(async () => {
        await save();
        const bulk = await queue.addBulk([1, 2].map((n) => ({ name: 'send', data: { n } })));
        const own = await queue.add('send', { n: 3 }, { jobId: 'own' });
        await queue.add('send', { n: 4 }, { jobId: 'own' });
        return [...bulk, own].map(({ id }) => id);
      });
      await expectOnly(1, 2, 3);

      const waiting = await queue.getJobs(['waiting'], 0, -1, true);
      expect(waiting.map(({ id }) => id).slice(0, 3)).toEqual(reply.json);
      expect(reply.json[2]).toBe('own');
    });

    it('is never added after a rollback, also of an inner transaction', async () => {
      const addAndFail = (n: number) => async () => {
        await save();
        await queue.add('send', { n });
        await queue.addBulk([{ name: 'send', data: { n } }]);
        throw new Error('No.');
      };
      expect((await handle(addAndFail(1))).status).toBe(500);
      const outer = await handle(async () => {
        await app.dataSource.transaction(addAndFail(2)).catch(() => undefined);
        await app.dataSource.transaction(() => save().then(() => queue.add('send', { n: 3 })));
      });
      expect(outer.status).toBe(201);
      await expectOnly(3);
    });

    it('is never added by a handler that runs on after its rollback', async () => {
      const gate = new Gate();
      let late;
      await handle(async () => {
        await save();
        late = gate.pass().then(() => queue.add('send', { n: 1 }));
        throw new Error('No.');
      });
      gate.open();
      await late;
      await expectOnly();
    });

    it.each(['ambient', 'bare', 'plain'])(
      'of the %s route follows the commit of another request that has its write',
      async (route) => {
        const adding = (n: number) => ({
          route,
          publish: () => queue.add('send', { n }),
          look: stored,
        });

        expect(await saveInAnother({ ...adding(1), commits: false })).toEqual({
          status: 500,
          seen: [],
        });
        expect(await saveInAnother({ ...adding(2), commits: true })).toEqual({
          status: 201,
          seen: [],
        });
        await expectOnly(2);
      },
    );

    it('is added at once before the first write, in outside() and under ambient: false', async () => {
      await queue.add('send', { n: 1 });
      const first = await handle(async () => {
        await queue.add('send', { n: 2 });
        await save();
        await app.nest.get(IdempotencyService).outside(() => queue.add('send', { n: 3 }));
        return stored();
      });
      const second = await handle(async () => {
        await app.nest.get(IdempotencyService).current().manager.save(Order, { ref: 'bare' });
        await queue.add('send', { n: 4 });
        return stored();
      }, 'bare');
      expect([first.json, second.json]).toEqual([
        [1, 2, 3],
        [1, 2, 3, 4],
      ]);
    });

    it('cannot be waited for or changed until it is added', async () => {
      let job;
      const reply = await handle(async () => {
        await save();
        job = await queue.add('send', { n: 1 });
        const wait = library === 'Bull' ? job.finished() : job.waitUntilFinished();
        return (await Promise.allSettled([wait, job.remove()])).map(({ reason }) => reason.message);
      });
      expect(reply.json).toEqual(Array(2).fill(expect.stringContaining('or in outside()')));
      await job.remove();
      await expectOnly();
    });

    it('fails its handler if its data cannot be sent', async () => {
      const reply = await handle(() => save('bigint').then(() => queue.add('send', { n: 1n })));
      expect([reply.status, await app.count(Order, { ref: 'bigint' })]).toEqual([500, 0]);
    });
  });

  describe('with a BullMQ worker', () => {
    const app = useApp({ database: databases[0] }, appWith(withBullmq()));
    const { handle, save } = ordersOf(app);
    const handled = [];
    let queue, flows, worker: Worker, events: QueueEvents;

    beforeAll(async () => {
      queue = app.nest.get(bullmq.getQueueToken('mail'));
      flows = app.nest.get(bullmq.getFlowProducerToken('flows'));
      await queue.obliterate({ force: true });
      events = new QueueEvents('mail', { connection });
      await events.waitUntilReady();
      const process = async ({ name, data }) => {
        const found = await app.count(Order, { id: data.id });
        handled.push([name, found]);
        return found;
      };
      worker = new Worker('mail', process, { connection, concurrency: 10 });
    });
    beforeEach(() => void (handled.length = 0));
    afterAll(() => Promise.all([worker.close(), events.close()]));

    it('lets the worker find the row of each of 100 requests', async () => {
      const place = async () => {
        await queue.add('send', await save());
        await save();
      };
      for (let round = 0; round < 10; round++) {
        await Promise.all(Array.from({ length: 10 }, () => handle(place)));
      }
      await until(() => expect(handled).toHaveLength(100));
      expect(handled).toEqual(Array(100).fill(['send', 1]));
    });

    it('is a real job, whose result can be awaited after the commit', async () => {
      let job;
      await handle(async () => void (job = await queue.add('send', await save())));
      expect(job).toBeInstanceOf(Job);
      expect(await job.waitUntilFinished(events)).toBe(1);
    });

    it('fails its handler for options that BullMQ refuses', async () => {
      const reply = await handle(async () => queue.add('send', await save('id'), { jobId: '7' }));
      expect([reply.status, await app.count(Order, { ref: 'id' })]).toEqual([500, 0]);
    });

    it('follows the commit as part of a flow', async () => {
      const flowOf = (name: string, data: object) => ({
        name,
        data,
        queueName: 'mail',
        children: [{ name: `${name}-child`, data, queueName: 'mail' }],
      });
      await handle(async () => {
        await flows.add(flowOf('undone', await save()));
        await flows.addBulk([flowOf('undone', await save())]);
        throw new Error('No.');
      });
      let tree;
      await handle(async () => void (tree = await flows.add(flowOf('one', await save()))));
      expect(await tree.job.waitUntilFinished(events)).toBe(1);
      expect((await queue.getJob(tree.children[0].job.id)).name).toBe('one-child');
      await handle(async () => void ([tree] = await flows.addBulk([flowOf('bulk', await save())])));
      await tree.job.waitUntilFinished(events);

      expect(handled).toEqual(['one-child', 'one', 'bulk-child', 'bulk'].map((name) => [name, 1]));
    });

    it('is logged if it cannot be added after the commit', async () => {
      const parent = { id: 'missing', queue: 'bull:mail' };
      const reply = await handle(
        async () => void (await queue.add('send', await save(), { parent })),
      );
      expect(reply.status).toBe(201);
      await until(() => app.logs.some(({ text }) => text.includes('"mail" could not be sent')));
    });
  });

  it('is added before its queue closes, and the queue is left as it was found', async () => {
    const options = () =>
      appWith(withBull({ limiter: { max: 9, duration: 9, groupKey: 'to.id' } }));
    const app = await startApp({ database: databases[0] }, options());
    const queue = app.nest.get(bull.getQueueToken('post'));
    const gate = new Gate();
    const job = { account: 'alice', operation: 'send', key: 'k' };
    const running = app.nest.get(IdempotencyService).run(job, async () => {
      await ordersOf(app).save();
      const { id } = await queue.add({ to: { id: 7 } });
      await gate.pass();
      return id;
    });
    await gate.reached;
    const closing = app.close();
    gate.open();
    await closing;
    expect(['add', 'addBulk'].filter((name) => Object.hasOwn(queue, name))).toEqual([]);

    const reader = new queue.constructor('post', { redis: connection, prefix: 'old' });
    const found = await reader.getJob(await running).finally(() => reader.close());
    expect(found.data).toEqual({ to: { id: 7 } });
  });
});
