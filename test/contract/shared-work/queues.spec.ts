import { HttpException } from '@nestjs/common';
import DataLoader from 'dataloader';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import pLimit3 from 'p-limit-3';
import { setTimeout as sleep } from 'node:timers/promises';
import { databases, describeEach, Gate, until } from '../../support/index.js';
import { Counter, counterValue, playMany, useRoutes } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';
import { QUEUES, type Run } from './queues.js';

const NEIGHBOURS = ['/attempt', '/not-ambient', '/plain', '/answers-itself'];

describeEach(databases, 'requests that share a queue', (database) => {
  const app = useRoutes(database);

  /** The first request's task starts the queue once seven others have joined it. */
  async function share(run: Run, route: string, first: () => unknown) {
    const [start, saved] = [new Gate(), new Gate()];
    let queued = 0;
    const leader = app.play(async ({ notes }) => {
      await run(() => start.pass().then(() => notes.save({ text: 'first' })));
      await saved.pass();
      return first();
    });
    await start.reached;
    const others = Array.from({ length: 7 }, (_, n) =>
      app.play(async ({ notes }) => {
        if (await notes.existsBy({ text: `${n}` })) return;
        queued++;
        // The timer hides the hand-over from anything that looks at one turn of the event loop.
        await run(() => notes.save({ text: `${n}` }).then(() => sleep(1)));
      }, route),
    );
    await until(() => queued === 7);
    start.open();
    await saved.reached;
    // Time in which a neighbour that did not wait would answer.
    await Promise.race([Promise.all(others), sleep(40)]);
    saved.open();
    return { leader: await leader, others: await Promise.all(others) };
  }

  describe.each(Object.keys(QUEUES))('%s', (queue) => {
    it.each(NEIGHBOURS)(
      'gives %s no success without its row when the first fails',
      async (route) => {
        const fail = () => Promise.reject(new Error('Failed on purpose.'));
        const { leader, others } = await share(QUEUES[queue](), route, fail);

        const texts = await app.texts();
        expect([leader.status, texts.includes('first')]).toEqual([500, false]);
        others.forEach(({ status }, n) => expect(status).toBe(texts.includes(`${n}`) ? 201 : 500));
      },
    );

    it.each(NEIGHBOURS)('serves each %s when the first commits', async (route) => {
      const { leader, others } = await share(QUEUES[queue](), route, () => undefined);

      expect([leader, ...others].map(({ status }) => status)).toEqual(Array(8).fill(201));
      expect(await app.count(Note)).toBe(8);
    });

    it('loses no update that twenty requests make in turn', async () => {
      const [run, start] = [QUEUES[queue](), new Gate()];
      let queued = 0;
      const statuses = playMany(app, '/attempt', 20, ({ manager }) => {
        queued++;
        return run(async () => {
          await start.pass();
          const { value } = await manager.findOneByOrFail(Counter, { id: 1 });
          await manager.update(Counter, 1, { value: value + 1 });
        });
      });
      await until(() => queued === 20);
      start.open();

      expect(await statuses).toEqual(Array(20).fill(201));
      expect(await counterValue(app)).toBe(20);
    });
  });

  it.each(['p-limit 3', 'p-limit 6', 'p-queue', 'fastq'])(
    'spares those who wait at %s to call a provider, when the first is declined',
    async (queue) => {
      const [run, start] = [QUEUES[queue](), new Gate()];
      const declined = app.play(async ({ notes }) => {
        await notes.save({ text: 'declined' });
        await run(() => start.pass());
        throw new HttpException('Declined.', 402);
      });
      await start.reached;
      let queued = 0;
      const others = NEIGHBOURS.map((route) =>
        app.play(async ({ notes }) => {
          queued++;
          await run(() => sleep(1));
          await notes.save({ text: route });
        }, route),
      );
      await until(() => queued === NEIGHBOURS.length);
      start.open();
      const replies = await Promise.all([declined, ...others]);

      expect(replies.map(({ status }) => status)).toEqual([402, 201, 201, 201, 201]);
      expect((await app.texts()).sort()).toEqual(NEIGHBOURS.toSorted());
    },
  );

  it('gives no success for a row that was read in an attempt which rolled back', async () => {
    const [flush, done] = [new Gate(), new Gate()];
    const count = async (keys) => Array(keys.length).fill(await app.dataSource.manager.count(Note));
    const batchScheduleFn = (dispatch) => void flush.pass().then(dispatch);
    const loader = new DataLoader(count, { batchScheduleFn });
    const leader = app.play(async ({ notes }) => {
      await notes.save({ text: 'undone' });
      await loader.load('first');
      await done.pass();
      throw new Error('Failed on purpose.');
    });
    await flush.reached;
    let isQueued = false;
    const second = app.play(() => ((isQueued = true), loader.load('second')), '/plain');
    await until(() => isQueued);
    flush.open();
    await done.reached;
    done.open();

    expect([(await leader).status, (await second).status]).toEqual([500, 500]);
  });

  it('gives no success for a callback that the rollback of another request dropped', async () => {
    const [run, start] = [pLimit3(1), new Gate()];
    const [idempotency, done] = [app.nest.get(IdempotencyService), new Gate()];
    const leader = app.play(async () => {
      await run(() => start.pass());
      await done.pass();
      throw new Error('Failed on purpose.');
    });
    await start.reached;
    let [isQueued, isAttached, calls] = [false, false, 0];
    const second = app.play(() => {
      isQueued = true;
      return run(() => {
        idempotency.afterCommit(() => calls++);
        isAttached = true;
      });
    });
    await until(() => isQueued);
    start.open();
    await until(() => isAttached);
    done.open();

    expect([(await leader).status, (await second).status, calls]).toEqual([500, 500, 0]);
  });

  it('does not repeat a write that went with the commit of another request', async () => {
    const [run, start] = [pLimit3(1), new Gate()];
    let isQueued = false;
    const save = (text: string) => app.dataSource.manager.insert(Note, { text });
    const leader = app.play(() => run(() => start.pass().then(() => save('first'))));
    await start.reached;
    let runs = 0;
    const second = app.play(async () => {
      isQueued = true;
      await run(() => save(`second ${++runs}`));
      throw new Error('Failed on purpose.');
    });
    await until(() => isQueued);
    start.open();
    await leader;
    const retry = await (await second).retry();

    expect([retry.status, retry.replayed]).toEqual([500, true]);
    expect(await app.texts()).toEqual(['first', 'second 1']);
  });

  it.each([true, false])('answers for a batch only once it has committed: %s', async (commits) => {
    const flush = new Gate();
    const save = (texts) =>
      app.dataSource.manager.save(
        Note,
        texts.map((text) => ({ text })),
      );
    const batchScheduleFn = (dispatch) => void flush.pass().then(dispatch);
    const loader = new DataLoader(save, { batchScheduleFn });
    let loads = 0;
    const load = (text: string) => (loads++, loader.load(text));
    const leader = app.play(async () => {
      await load('first');
      if (!commits) throw new Error('Failed on purpose.');
    });
    await flush.reached;
    const others = NEIGHBOURS.map((route) => app.play(() => load(route), route));
    await until(() => loads === 5);
    flush.open();
    const replies = await Promise.all([leader, ...others]);

    expect(replies.map(({ status }) => status)).toEqual(Array(5).fill(commits ? 201 : 500));
    expect(await app.count(Note)).toBe(commits ? 5 : 0);
  });

  it('lets a queue that a failed request started go on serving later ones', async () => {
    const tasks: (() => Promise<unknown>)[] = [];
    let wake: () => void;
    // Like a queue that never runs empty, it stays in the context of whoever started it.
    const drain = async () => {
      for (;;) {
        await new Promise<void>((resolve) => (wake = resolve));
        for (const task of tasks.splice(0)) await task();
      }
    };
    await app.playAndFail(({ notes }) => notes.save({ text: 'undone' }).then(() => void drain()));
    const statuses = [];
    for (const text of ['a', 'b', 'c']) {
      const reply = await app.play(({ notes }) => {
        const saved = new Promise((...settle) =>
          tasks.push(() => notes.save({ text }).then(...settle)),
        );
        wake();
        return saved;
      }, '/plain');
      statuses.push(reply.status);
    }

    expect([statuses, await app.texts()]).toEqual([
      [500, 201, 201],
      ['b', 'c'],
    ]);
  });
});
