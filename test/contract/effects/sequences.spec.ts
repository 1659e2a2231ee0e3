import {
  EffectNotSentError,
  EffectOutbox,
  EffectRefusedError,
  IdempotencyService,
} from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { setImmediate } from 'node:timers/promises';
import { In, type EntityManager } from 'typeorm';
import {
  databases,
  describeEach,
  Gate,
  serverDatabases,
  until,
  useApp,
} from '../../support/index.js';
import { ageEffects, HOUR, rowOf, untilAtRest } from './checkout.js';
import { scripted } from './scripted.js';
import { startWorker } from './start-worker.js';

describeEach(databases, 'a sequence', (database) => {
  const tried: string[] = [];
  const scripts = new Map<string, () => unknown>();
  function deliver(payload: string) {
    tried.push(payload);
    const script = scripts.get(payload);
    scripts.delete(payload);
    return script?.();
  }
  const app = useApp(
    { database },
    {
      providers: [scripted('list', { deliver }), scripted('other', { deliver })],
      idempotency: { dispatch: { interval: 50 } },
    },
  );
  const outbox = () => app.nest.get(EffectOutbox);
  const enqueue = async (payload: string, sequence: unknown, options = {}) =>
    (await outbox().enqueue('list', payload, { sequence, ...options })).key;
  const untilTried = (...expected: string[]) => until(() => expect(tried).toEqual(expected));
  const untilBlocked = (key: string) => until(async () => (await rowOf(app, key)).blockedSince);
  beforeEach(() => void (tried.length = 0));

  it('sends "unsubscribe" only after a "subscribe" that fails once', async () => {
    const failure = new Gate();
    scripts.set('subscribe', async () => {
      await failure.pass();
      throw new EffectNotSentError();
    });
    await enqueue('subscribe', 7);
    await untilBlocked(await enqueue('unsubscribe', '7'));
    failure.open();

    await untilTried('subscribe', 'subscribe', 'unsubscribe');
  });

  it('is held back by an unknown effect until that is settled, and holds back no other', async () => {
    scripts.set('lost', () => Promise.reject(new Error('No answer.')));
    const lost = await enqueue('lost', 'a');
    await untilAtRest(app, lost);
    const behind = await enqueue('behind', 'a');
    await untilBlocked(behind);
    await enqueue('beside', 'A');
    await untilTried('lost', 'beside');
    await outbox().enqueue('other', 'other name', { sequence: 'a' });
    await untilTried('lost', 'beside', 'other name');

    // As after a long wait, so that only the settlement can make it due.
    await ageEffects(app, -HOUR, behind);
    await outbox().confirm(lost);
    await untilTried('lost', 'beside', 'other name', 'behind');
  });

  it('goes on after an effect that has failed for good, in the order of one attempt', async () => {
    scripts.set('b', () => Promise.reject(new EffectRefusedError('No.')));
    const job = { operation: 'job', account: 'alice', key: 'k', ledger: true };
    await app.nest.get(IdempotencyService).run(job, async () => {
      for (const payload of 'abcde') await enqueue(payload, 'letters');
    });

    await untilTried(...'abcde');
  });

  it('keeps the delay of each effect, and its order after its counter was swept', async () => {
    const answer = new Gate();
    scripts.set('first', () => answer.pass());
    const first = await enqueue('first', 'slow');
    const delayed = await enqueue('delayed', 'slow', { delay: '1h' });
    await app.dataSource
      .createQueryBuilder()
      .update('IdempotencySequence')
      .set({ usedAt: 0 })
      .execute();
    await sweep(app.nest);
    expect(await app.count('IdempotencySequence')).toBe(0);
    answer.open();
    await untilAtRest(app, first);
    await untilBlocked(await enqueue('last', 'slow'));
    expect(tried).toEqual(['first']);

    await ageEffects(app, 2 * HOUR, delayed);
    await untilTried('first', 'delayed', 'last');
  });

  it('is stored under an id that no release may change, as a destination is', async () => {
    const key = await enqueue('pinned', 'cart-1', { destination: 'shop.test' });

    expect(await rowOf(app, key)).toMatchObject({
      sequence: 'e86ce9981c2540fbd3f618ca9584bd5d',
      destination: 'f4b9faf1e460a4982afc6e161be1b371',
    });
    await untilTried('pinned');
  });

  it.each([[''], [null], [{ id: 1 }], [1.5]])('refuses the sequence %j', async (sequence) => {
    await expect(enqueue('never', sequence)).rejects.toThrow('"sequence" of effect "list"');
  });
});

describeEach(databases, 'calls of enqueue() that overlap on one connection', (database) => {
  const app = useApp({ database }, {});
  const NUMBERS = [1, 2, 3, 4, 5];
  const enqueue = async (name: string, manager: EntityManager, options = {}) =>
    (await app.nest.get(EffectOutbox).enqueue(name, null, { manager, sequence: 's', ...options }))
      .key;
  /** How far each effect is behind the first of its sequence. */
  async function placesOf(keys: string[]) {
    expect(await app.count('IdempotencyEffect', { id: In(keys) })).toBe(keys.length);
    const rows = await Promise.all(keys.map((key) => rowOf(app, key)));
    const positions = rows.map(({ sequencePosition }) => Number(sequencePosition));
    return positions.map((position) => position - Math.min(...positions));
  }

  it('take their places in the order of the calls, even if one must first read the time', async () => {
    const keys = await app.dataSource.transaction((manager) =>
      Promise.all(NUMBERS.map((n) => enqueue('together', manager, { delay: n === 2 ? 1 : 0 }))),
    );

    expect(await placesOf(keys)).toEqual([0, 1, 2, 3, 4]);
  });

  it('do so on a query runner that is in no transaction', async () => {
    const runner = app.dataSource.createQueryRunner();
    const keys = await Promise.all(NUMBERS.map(() => enqueue('bare', runner.manager))).finally(() =>
      runner.release(),
    );

    expect(await placesOf(keys)).toEqual([0, 1, 2, 3, 4]);
    await app.expectNothingHeld();
  });

  it('share no place with a call in a nested transaction', async () => {
    const keys = await app.dataSource.transaction(async (manager) => {
      const outer = Promise.all(NUMBERS.map(() => enqueue('nested', manager)));
      const inner: string[] = [];
      while (inner.length < 5) inner.push(await manager.transaction((it) => enqueue('nested', it)));
      return [...(await outer), ...inner];
    });

    expect(new Set(await placesOf(keys)).size).toBe(10);
  });

  describe.each([['s'], [undefined]])('in the sequence %s', (sequence) => {
    it.each(['transaction', 'savepoint'])('roll back with a %s that fails early', async (kind) => {
      const name = `${kind} ${sequence}`;
      const entries = await app.count('IdempotencyEntry');
      let calls: Promise<string>[] = [];
      const fail = (manager: EntityManager) => {
        calls = NUMBERS.map(() => enqueue(name, manager, { sequence }));
        return Promise.all([...calls, Promise.reject(new Error('Out of stock.'))]);
      };
      const failIn = async (manager: EntityManager) => {
        await expect(manager.transaction(fail)).rejects.toThrow('Out of stock.');
        await Promise.allSettled(calls);
      };
      if (kind === 'savepoint') await app.dataSource.transaction(failIn);
      else await failIn(app.dataSource.manager);

      expect(await app.count('IdempotencyEffect', { name })).toBe(0);
      expect(await app.count('IdempotencyEntry')).toBe(entries);
    });
  });
});

describeEach(serverDatabases, 'sequences across workers', (database) => {
  const app = useApp({ database }, {});

  it('follow the commits, one effect at a time', async () => {
    const outbox = app.nest.get(EffectOutbox);
    const idempotency = app.nest.get(IdempotencyService);
    const enqueue = (sequence: string, step: string, manager?) =>
      outbox.enqueue('list', { sequence, step }, { sequence, manager });

    // An attempt that enqueues first, and commits last.
    const commit = new Gate();
    const slow = idempotency.run({ operation: 'job', account: 'alice', key: 'slow' }, async () => {
      await enqueue('x', 'second');
      await commit.pass();
    });
    await commit.reached;
    await enqueue('x', 'first');
    commit.open();
    await slow;

    const sent: Record<string, string[]> = { x: [], y: [], z: [] };
    const running = new Set<string>();
    const overlaps: string[] = [];
    async function deliver({ sequence, step }) {
      if (running.has(sequence)) overlaps.push(step);
      running.add(sequence);
      await setImmediate();
      sent[sequence].push(step);
      running.delete(sequence);
    }
    const start = () => startWorker(app.database, [scripted('list', { deliver })]);
    const workers = [await start(), await start()];

    // Each holds the sequence from its enqueue() until its commit, so this is the commits' order.
    const committed: Record<string, string[]> = { x: ['first', 'second'], y: [], z: [] };
    const transactions = Array.from({ length: 12 }, (_, index) =>
      app.dataSource.transaction(async (manager) => {
        const sequence = index % 2 ? 'y' : 'z';
        await enqueue(sequence, `${index}`, manager);
        await manager.query('SELECT 1');
        committed[sequence].push(`${index}`);
      }),
    );
    try {
      await Promise.all(transactions);
      await until(() => expect(sent).toEqual(committed), 40_000);
    } finally {
      await Promise.all(workers.map((worker) => worker.close()));
    }
    expect(overlaps).toEqual([]);
  });
});
