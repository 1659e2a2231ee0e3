import { auditBacklog, enqueueBacklog } from '../contract/effects/backlog.js';
import {
  ageEffects,
  ageEntries,
  CARD,
  checkOut,
  CheckoutController,
  HOUR,
  rowOf,
  statusOf,
  untilState,
} from '../contract/effects/checkout.js';
import { outcomesOf, Progress } from '../contract/effects/fulfilment.js';
import { KINDS } from '../contract/effects/handlers.js';
import { inLineController, payment } from '../contract/effects/in-line.controller.js';
import { useProvider } from '../contract/effects/provider.js';
import type { AppProcess } from '../support/app-process.js';
import {
  describeEach,
  Gate,
  serverDatabases,
  startProcess,
  until,
  useApp,
} from '../support/index.js';

const FIXTURE = new URL('./effects.fixture.ts', import.meta.url);

describeEach(serverDatabases, 'effects across processes', (database) => {
  const provider = useProvider();
  const app = useApp(
    { database },
    { entities: [Progress], controllers: [CheckoutController, inLineController(provider)] },
  );
  const workers: AppProcess[] = [];

  async function startWorker(timeout = '10m') {
    const input = { url: provider.url, timeout };
    const worker = await startProcess(FIXTURE, { database: app.database, input });
    workers.push(worker);
    return worker;
  }

  afterEach(async () => {
    const ended = workers.splice(0);
    await Promise.all(ended.map((worker) => worker.kill()));
    expect(ended.map(({ output }) => output).join()).not.toContain(CARD);
  });

  /** Stops one effect of each kind before sending, one after sending, and one before saving. */
  async function stopMidway(worker: AppProcess, name: string) {
    const keys = new Map<string, string>();
    const gates: Gate[] = [];
    for (const point of ['before saving', 'after sending', 'before sending']) {
      const gate = point === 'after sending' ? new Gate() : await worker.hold(point);
      for (const kind of KINDS) {
        const order = `${name}-${point}-${kind}`.replace(' ', '-');
        if (point === 'after sending') provider.script(order, gate);
        // Only a provider that deduplicates can stop a worker that wakes inside deliver().
        if (name === 'frozen' && point === 'before sending' && kind === 'plain') continue;
        const arrivals = gate.arrivals;
        keys.set(order, await checkOut(app, order, kind));
        await until(() => gate.arrivals > arrivals);
      }
      gates.push(gate);
    }
    return { keys, gates };
  }

  async function expectEachChargedOnce(keys: Map<string, string>) {
    for (const [order, key] of keys) {
      await untilState(app, order, 'completed');
      expect(provider.charges(order)).toMatchObject([{ id: (await rowOf(app, key)).reference }]);
    }
  }

  it('charges once when a worker is killed before sending, after it, or before saving', async () => {
    const worker = await startWorker();
    const { keys } = await stopMidway(worker, 'killed');
    await worker.kill();
    for (const order of keys.keys()) expect((await statusOf(app, order)).state).toBe('unknown');

    await ageEffects(app, HOUR, ...keys.values());
    await startWorker();
    await expectEachChargedOnce(keys);
  });

  it('commits settled() once when a worker is killed before, inside or after it', async () => {
    const worker = await startWorker();
    // The follow-up is at the provider only once the call has committed.
    const shipping = new Gate();
    provider.script('after-ship', shipping);
    const gates = {
      before: await worker.hold('before settled before'),
      inside: await worker.hold('inside settled inside'),
      after: shipping,
    };
    for (const [order, gate] of Object.entries(gates)) {
      await checkOut(app, order, 'charge');
      await gate.reached;
    }
    await worker.kill();
    shipping.open();
    expect(await app.count(Progress)).toBe(1);

    const effects = await app.dataSource
      .getRepository('IdempotencyEffect')
      .findBy([{ name: 'charge' }, { name: 'ship' }]);
    await ageEffects(app, HOUR, ...effects.map(({ id }) => id));
    await startWorker();
    for (const order in gates) {
      await until(async () => (await outcomesOf(app, `${order}-ship`)).length > 0);
      for (const step of [order, `${order}-ship`]) {
        expect(provider.keysSent(step)).toHaveLength(1);
        expect(await outcomesOf(app, step)).toEqual([
          { state: 'confirmed', reference: provider.charges(step)[0].id },
        ]);
      }
    }
  });

  it('lets a frozen worker change nothing once another has taken over', async () => {
    const frozen = await startWorker();
    const { keys, gates } = await stopMidway(frozen, 'frozen');
    frozen.freeze();
    await ageEffects(app, HOUR, ...keys.values());
    await startWorker();
    await expectEachChargedOnce(keys);
    const rows = () => Promise.all([...keys.values()].map((key) => rowOf(app, key)));
    const settled = await rows();

    frozen.thaw();
    for (const gate of gates) gate.open();
    await frozen.kill('SIGTERM');

    expect(await rows()).toEqual(settled);
    await expectEachChargedOnce(keys);
  });

  it("after a crash, runs a call in line again only inside the provider's window", async () => {
    const worker = await startWorker();
    const charged = await worker.hold('charged');
    const calls = { within: 'deduplicating', outside: 'deduplicating', never: 'plain' };
    const lost = Object.entries(calls).map(([order, kind]) =>
      worker.post(`/${kind}`, payment(order)).catch(() => 'lost'),
    );
    await until(() => charged.arrivals === 3);
    await worker.kill();
    expect(await Promise.all(lost)).toEqual(['lost', 'lost', 'lost']);

    for (const [order, kind] of Object.entries(calls)) {
      await until(async () => (await statusOf(app, order, kind)).state === 'unknown');
      const fresh = () => app.post(`/${kind}`, payment(order, 'fresh'));
      await until(async () => (await fresh()).json.code === 'idempotency_operation_exists');
    }
    expect((await app.post('/deduplicating', payment('within'))).status).toBe(201);
    expect((await app.post('/plain', payment('never'))).status).toBe(423);
    provider.forgetKeys();
    await ageEntries(app, 25 * HOUR);
    expect((await app.post('/deduplicating', payment('outside'))).status).toBe(423);

    for (const order in calls) expect(provider.charges(order)).toHaveLength(1);
  });

  it('drains 2,000 effects with three workers, seeded faults, webhooks and a kill', async () => {
    await enqueueBacklog(app, provider, 2000);
    const [victim] = await Promise.all([startWorker('3s'), startWorker('3s'), startWorker('3s')]);
    const killed = until(() => provider.books.length > 700, 100_000).then(() => victim.kill());

    await Promise.all([auditBacklog(app, provider, 2000), killed]);
  }, 150_000);
});
