// These cases wait for real leases to run out, so all of them, on all databases, wait together.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type AppProcess,
  createDatabase,
  describeEach,
  type Reply,
  serverDatabases,
  startApp,
  startProcess,
} from '../support/index.js';
import {
  begin,
  buy,
  countPurchases,
  furtherShopOptions,
  type Order,
  SHOP_FIXTURE,
  shopOptions,
  Stock,
} from './shop.js';

const LEASE = 10_000;
const TAKEN_OVER_WITHIN = 15_000;

const casesOf = (fate: string): [string, string, Order][] => [
  ['before its first write', 'keyed', { name: `${fate}-waiting` }],
  ['with a row locked', 'keyed', { name: `${fate}-locking`, item: `${fate}-a` }],
  ['with a row locked, on a ledger', 'ledger', { name: `${fate}-ledger`, item: `${fate}-b` }],
  ['after a call to a provider', 'external', { name: `${fate}-external` }],
];
const CASES = { killed: casesOf('killed'), frozen: casesOf('frozen'), live: casesOf('live') };

const cleanups: (() => unknown)[] = [];

async function startInstances(name) {
  const database = await createDatabase(name);
  cleanups.push(() => database.drop());
  const other = await startApp({ database }, shopOptions());
  const live = await startApp({ database }, furtherShopOptions());
  cleanups.push(() => Promise.all([other.close(), live.close()]));
  const input = { typeorm: { synchronize: false } };
  const [killed, frozen] = await Promise.all(
    [1, 2].map(() => startProcess(SHOP_FIXTURE, { database, input })),
  );
  cleanups.push(() => Promise.all([killed.kill(), frozen.kill()]));

  const items = Object.values(CASES).flatMap((cases) =>
    cases.flatMap(([, , { item }]) => item ?? []),
  );
  await other.dataSource.manager.insert(
    Stock,
    items.map((item) => ({ item, sold: 0 })),
  );
  return { database, other, live, killed, frozen };
}

async function beginIn(child: AppProcess, route: string, order: Order) {
  const gate = await child.hold(order.name);
  const reply = buy(child, route, order).catch(() => undefined);
  await gate.reached;
  return { finish: () => (gate.open(), reply) };
}

/** What became of each order, by its name. */
async function watchLeases({ other, live, killed, frozen }) {
  const beginAll = (start, app, cases) =>
    Promise.all(cases.map(([, route, order]) => start(app, route, order)));
  await beginAll(beginIn, killed, CASES.killed);
  const frozenRuns = await beginAll(beginIn, frozen, CASES.frozen);
  const liveRuns = await beginAll(begin, live, CASES.live);
  await killed.kill();
  frozen.freeze();
  const start = performance.now();
  const elapsed = () => performance.now() - start;
  const outcomes: Record<string, object> = {};

  /** A retry that waits for a row lock is given up when the time is over. */
  async function retryElsewhere([, route, order], limit: number) {
    const timeUp = sleep(limit, undefined, { ref: false });
    let reply: Reply | undefined;
    do {
      await sleep(250);
      const pending = buy(other, route, order);
      reply = await Promise.race([pending, timeUp.then(() => reply)]);
      pending.hangUp();
    } while (reply?.status === 409 && elapsed() < limit);
    outcomes[order.name] = { elsewhere: reply };
  }

  await Promise.all([
    ...[...CASES.killed, ...CASES.frozen].map((each) => retryElsewhere(each, TAKEN_OVER_WITHIN)),
    ...CASES.live.map((each) => retryElsewhere(each, LEASE + 2000)),
  ]);
  frozen.thaw();
  const runs = [...frozenRuns, ...liveRuns];
  for (const [index, [, , { name }]] of [...CASES.frozen, ...CASES.live].entries()) {
    outcomes[name].own = await runs[index].finish();
  }
  return outcomes;
}

const results = {};

beforeAll(async () => {
  // Every process has started before any clock does.
  const started = await Promise.all(serverDatabases.map(startInstances));
  await Promise.all(
    started.map(async (instances) => {
      results[instances.database.name] = { ...instances, outcomes: await watchLeases(instances) };
    }),
  );
}, 240_000);

afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

describeEach(serverDatabases, 'the key of a running request', (name) => {
  async function expectOnePurchase(order: Order) {
    const { database } = results[name];
    expect(await countPurchases(database, order.name)).toBe(1);
    if (!order.item) return;
    expect(await database.count('stock', `item = '${order.item}' AND sold = 1`)).toBe(1);
  }

  it.each(CASES.killed)(
    'runs elsewhere in 15 s if its instance is killed %s',
    async (_, _route, order) => {
      expect(results[name].outcomes[order.name].elsewhere?.status).toBe(201);
      await expectOnePurchase(order);
    },
  );

  it.each(CASES.frozen)(
    'runs elsewhere in 15 s if its instance freezes %s',
    async (_, route, order) => {
      const { elsewhere, own } = results[name].outcomes[order.name];

      expect(elsewhere?.status).toBe(201);
      if (own.status === 201) expect(own.text).toBe(elsewhere.text);
      expect((await buy(results[name].frozen, route, order)).text).toBe(elsewhere.text);
      await expectOnePurchase(order);
    },
  );

  it.each(CASES.live)('outlasts a lease if its handler waits %s', async (_, _route, order) => {
    const { elsewhere, own } = results[name].outcomes[order.name];

    expect([elsewhere?.status, own.status, own.replayed]).toEqual([409, 201, false]);
    await expectOnePurchase(order);
  });
});
