import { HttpException, NotFoundException } from '@nestjs/common';
import { Mutex } from 'async-mutex';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  databases,
  deferred,
  describeEach,
  Gate,
  serverDatabases,
  until,
} from '../../support/index.js';
import { Counter, counterValue, playMany, ROUTES, useRoutes } from '../adoption/routes.js';
import { messageOf, Note } from '../transaction/stage.js';
import { QUEUES } from './queues.js';

describeEach(serverDatabases, 'requests that wait for each other', (database) => {
  const app = useRoutes(database, { idempotency: { connectionTimeout: '1h' } });
  const impatient = useRoutes(database, { idempotency: { connectionTimeout: 300 } });

  it('fail at once when each relies on the writes of the other', async () => {
    const signals = [deferred(), deferred()];
    const written = new Gate();
    const statuses = playMany(app, '/attempt', 2, async ({ notes }, n) => {
      await notes.save({ text: `${n}` });
      await written.pass();
      signals[n].resolve();
      await signals[1 - n].promise;
    });
    await until(() => written.arrivals === 2);
    written.open();

    expect([await statuses, await app.texts()]).toEqual([[500, 500], []]);
  });

  it('include one that finds a mutex free before its last holder has committed', async () => {
    const [mutex, released] = [new Mutex(), new Gate()];
    const increment = ({ manager }) =>
      mutex.runExclusive(async () => {
        const counter = manager.findOneByOrFail(Counter, { id: 1 });
        // A read that did not wait would be done by then.
        if (released.arrivals > 0)
          void Promise.race([counter, sleep(50)]).then(() => released.open());
        await manager.update(Counter, 1, { value: (await counter).value + 1 });
      });
    const first = app.play((injected) => increment(injected).then(() => released.pass()));
    await released.reached;
    // A holder that is no request, such as a cron job, must not hide the one before it.
    await mutex.runExclusive(() => undefined);
    const second = await app.play(increment);

    expect([(await first).status, second.status, await counterValue(app)]).toEqual([201, 201, 2]);
  });

  it('fail with the last holder of a free mutex, which may have written for them', async () => {
    const [mutex, buffered, declined] = [new Mutex(), new Gate(), new Gate()];
    const buffer: { text: string }[] = [];
    const flush = ({ notes }) =>
      mutex.runExclusive(() => buffer.length > 0 && notes.insert(buffer.splice(0)));
    const second = app.play(async (injected) => {
      buffer.push({ text: 'second' });
      await buffered.pass();
      await flush(injected);
      setImmediate(() => declined.open());
    }, '/plain');
    await buffered.reached;
    const first = app.play(async (injected) => {
      await flush(injected);
      await declined.pass();
      throw new HttpException('Declined.', 402);
    });
    await declined.reached;
    buffered.open();

    expect([(await first).status, (await second).status, await app.texts()]).toEqual([
      402,
      500,
      [],
    ]);
  });

  it('go on waiting for an attempt whose inner transaction is rolled back', async () => {
    const [run, holding, undone] = [QUEUES['p-limit 6'](), new Gate(), new Gate()];
    const first = app.play(async ({ manager, notes }) => {
      await run(() => notes.save({ text: 'first' }));
      const holdAndFail = () => run(() => holding.pass()).then(() => Promise.reject(new Error()));
      await messageOf(manager.transaction(holdAndFail));
      await undone.pass();
    });
    await holding.reached;
    let count: Promise<number>;
    let isQueued = false;
    const second = app.play(({ notes }) => {
      isQueued = true;
      return run(() => (count = notes.count()));
    }, '/plain');
    await until(() => isQueued);
    holding.open();
    await undone.reached;
    // A read that did not wait would be done by then.
    await Promise.race([second, sleep(50)]);
    undone.open();

    expect([(await first).status, (await second).status, await count]).toEqual([201, 201, 1]);
  });

  it('include one that queued for a mutex behind a holder that is no request', async () => {
    const [mutex, holding, released] = [new Mutex(), new Gate(), new Gate()];
    const first = app.play(async ({ notes }) => {
      await mutex.runExclusive(() => notes.save({ text: 'first' }).then(() => holding.pass()));
      await released.pass();
    });
    await holding.reached;
    const job = mutex.runExclusive(() => undefined);
    let isQueued = false;
    const second = app.play(({ notes }) => {
      isQueued = true;
      return mutex.runExclusive(async () => {
        const count = notes.count();
        // A read that did not wait would be done by then.
        void Promise.race([count, sleep(50)]).then(() => released.open());
        await notes.save({ text: `after ${await count}` });
      });
    });
    await until(() => isQueued);
    holding.open();
    await Promise.all([first, job, second]);

    expect(await app.texts()).toEqual(['after 1', 'first']);
  });

  it.each(ROUTES)('do not include one on %s whose mutex has guarded no write', async (route) => {
    const [mutex, declined] = [new Mutex(), new Gate()];
    const getToken = () => mutex.runExclusive(() => 'token');
    const first = app.play(async ({ notes }) => {
      await getToken();
      await notes.save({ text: 'declined' });
      await getToken();
      await declined.pass();
      throw new HttpException('Declined.', 402);
    });
    await declined.reached;
    const paying = new Gate();
    const second = app.play(async ({ notes }) => {
      await getToken();
      await paying.pass();
      await notes.save({ text: 'paid' });
    }, route);
    await paying.reached;
    declined.open();
    await first;
    paying.open();

    expect([(await second).status, await app.texts()]).toEqual([201, ['paid']]);
  });

  it('see what the last holder of a mutex wrote, though they had read before', async () => {
    const [mutex, hasRead] = [new Mutex(), new Gate()];
    const increment = ({ manager }) =>
      mutex.runExclusive(async () => {
        const { value } = await manager.findOneByOrFail(Counter, { id: 1 });
        await manager.update(Counter, 1, { value: value + 1 });
      });
    const late = app.play(async (injected) => {
      await injected.notes.save({ text: 'audit' });
      await injected.notes.find();
      await hasRead.pass();
      await increment(injected);
    });
    await hasRead.reached;
    const early = await app.play(increment);
    hasRead.open();

    expect([early.status, (await late).status, await counterValue(app)]).toEqual([201, 201, 2]);
  });

  it('give up on a writer that wants their mutex again, which then commits', async () => {
    const [mutex, gate] = [new Mutex(), new Gate()];
    let isQueued = false;
    const writer = impatient.play(async ({ notes }) => {
      await mutex.runExclusive(() => notes.save({ text: 'first' }).then(() => gate.pass()));
      await mutex.runExclusive(() => notes.save({ text: 'again' }));
    });
    await gate.reached;
    const waiter = impatient.play(({ notes }) => {
      isQueued = true;
      return mutex.runExclusive(() => notes.save({ text: 'waiter' }));
    }, '/plain');
    await until(() => isQueued);
    gate.open();

    expect([(await writer).status, (await waiter).status]).toEqual([201, 500]);
    expect(await impatient.texts()).toEqual(['again', 'first']);
  });

  it('fail with an inner transaction that is rolled back, though its attempt commits', async () => {
    const [queued, done] = [deferred<() => Promise<unknown>>(), deferred()];
    const started = new Gate();
    const owner = app.play(async ({ manager, notes }) => {
      await notes.save({ text: 'kept' });
      await started.pass();
      const runAndFail = async () => {
        await (await queued.promise)().then(() => done.resolve());
        throw new Error('No.');
      };
      await messageOf(manager.transaction(runAndFail));
    });
    await started.reached;
    const guest = app.play(({ notes }) => {
      queued.resolve(() => notes.save({ text: 'undone' }));
      started.open();
      return done.promise;
    }, '/plain');

    expect([(await owner).status, (await guest).status]).toEqual([201, 500]);
    expect(await app.texts()).toEqual(['kept']);
  });
});

describeEach(serverDatabases, 'requests that share nothing but pools', (database) => {
  const app = useRoutes(database, { typeorm: { poolSize: 4 } });
  const provider = createServer((_, response) => response.end('x'.repeat(100_000)));
  beforeAll(() => once(provider.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => void provider.close().closeAllConnections());
  const call = () => fetch(`http://127.0.0.1:${provider.address().port}`).then((r) => r.text());

  it('never wait for an open attempt, fail with it or lose their retries', async () => {
    // The first request opens every pooled socket, in its own async context.
    const open = new Gate();
    const holder = app.play(async ({ notes, idempotency }) => {
      await notes.save({ text: 'holder' });
      await Promise.all(
        [1, 2, 3, 4].flatMap(() => [call(), idempotency.outside(() => notes.count())]),
      );
      await open.pass();
      throw new Error('Failed on purpose.');
    });
    await open.reached;

    const routes = ['/attempt', '/plain', '/ledger'];
    const runs = Array(60).fill(0);
    const replies = await Promise.all(
      runs.map((_, n) =>
        app.play(
          async ({ notes, idempotency }) => {
            await notes.existsBy({ text: 'none' });
            await notes.save({ text: `${n}` });
            await Promise.all([
              call(),
              idempotency.outside(() => notes.existsBy({ text: 'none' })),
            ]);
            if (n % 3 !== 1 && n % 4 === 0 && runs[n]++ === 0)
              throw new Error('Failed on purpose.');
          },
          routes[n % 3],
        ),
      ),
    );
    const failed = replies.filter(({ status }) => status !== 201);
    const retries = await Promise.all(failed.map((reply) => reply.retry()));
    open.open();

    expect((await holder).status).toBe(500);
    expect(retries.map(({ status }) => status)).toEqual(Array(10).fill(201));
    expect(await app.count(Note)).toBe(60);
  });
});

describeEach(databases, 'requests that queue for the only connection', (database) => {
  const app = useRoutes(database, { typeorm: { poolSize: 1 } });

  it('never fail together or lose their retries', async () => {
    const routes = ['/attempt', '/plain', '/ledger'];
    const runs = Array(30).fill(0);
    const replies = await Promise.all(
      runs.map((_, n) =>
        app.play(
          async ({ notes }) => {
            await notes.existsBy({ text: 'none' });
            await notes.save({ text: `${n}` });
            await sleep(1);
            if (n % 3 !== 1 && n % 2 === 0 && runs[n]++ === 0)
              throw new Error('Failed on purpose.');
          },
          routes[n % 3],
        ),
      ),
    );
    const failed = replies.filter(({ status }) => status !== 201);
    const retries = await Promise.all(failed.map((reply) => reply.retry()));

    expect(retries.map(({ status }) => status)).toEqual(Array(10).fill(201));
    expect(await app.count(Note)).toBe(30);
  });
});

describeEach(databases, 'after a rollback', (database) => {
  const app = useRoutes(database);

  it('a flush timer that the failed request started writes for later ones', async () => {
    const waiting: string[] = [];
    let timer: NodeJS.Timeout;
    const flush = async () => {
      for (const text of waiting.splice(0)) await app.dataSource.manager.insert(Note, { text });
    };
    const refused = await app.play(async ({ notes }) => {
      await notes.save({ text: 'undone' });
      timer = setInterval(flush, 10);
      throw new NotFoundException();
    });
    const statuses = await playMany(app, '/attempt', 10, (_, n) => void waiting.push(`${n}`));
    await until(async () => (await app.count(Note)) === 10, 5000).finally(() =>
      clearInterval(timer),
    );

    expect([refused.status, statuses]).toEqual([404, Array(10).fill(201)]);
  });

  it("the handler's own straggler is refused, though it has slept", async () => {
    const answered = new Gate();
    let late: Promise<string>;
    await app.playAndFail(({ notes }) => {
      const save = async () => {
        await answered.pass();
        await new Promise((resolve) => setTimeout(resolve, 1));
        await sleep(1);
        await notes.save({ text: 'late' });
      };
      late = messageOf(save());
    });
    answered.open();

    expect(await late).toContain('writes are undone');
    expect(await app.texts()).toEqual([]);
  });
});
