import {
  EffectNotSentError,
  EffectOutbox,
  EffectRefusedError,
  IdempotencyService,
} from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { setImmediate } from 'node:timers/promises';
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
