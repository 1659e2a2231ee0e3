import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  ShipmentsFixture,
  shipmentsOptions,
  gist,
  ledgerOf,
  POLICIES,
  reset,
  signed,
  statusOf,
} from './shipments-fixture.js';

const STEPS = 120;
const OPERATIONS = [...POLICIES, 'lifelong'];

/** A Lehmer generator, so that a failure comes back with its seed. */
function picker(seed: number) {
  let state = seed * 7919;
  return <T>(among: readonly T[]): T =>
    among[(state = (state * 48271) % 2147483647) % among.length];
}

describeEach(databases, 'the ledger under random events', (database) => {
  const app = useApp({ database }, shipmentsOptions());

  it.each(OPERATIONS.map((operation, index) => [operation, index + 1]))(
    'never has more effects than one and the intents granted (%s, seed %d)',
    async (operation, seed) => {
      await reset(app);
      const pick = picker(seed);
      const ledger = ledgerOf(app);
      const { shipments } = app.nest.get(ShipmentsFixture);
      const orders = ['a', 'b', 'c'].map((order) => ({ order, granted: 0, deleted: 0, acted: 0 }));
      const intents = new Map<string, { order: string; issuedOn: number; spent?: true }>();
      /** The keys that have been answered for good. */
      const known = new Map<string, { state: string; answeredOn: number; hold?: string }>();
      const sent = [];
      let day = 0;

      /** What the ledger owes a delivery, worked out without it. */
      function expected({ key, json, headers }): string {
        const entry = known.get(key);
        const status = json.fail ?? 201;
        if (entry?.answeredOn === day) return `${status} replayed`;
        if (entry?.hold === 'happened') return `${status} reconciled`;
        if (entry?.hold === 'open') return '423 operation_held';
        if (entry && (entry.hold || operation === 'reject')) return '422 key_expired';
        if (entry) return operation === 'hold' ? '423 operation_held' : `${status} reconciled`;

        const token = headers['idempotency-intent'];
        const intent = intents.get(token);
        const isFor = intent?.order === json.order && !json.fail;
        if (token && !(isFor && intent.issuedOn === day && !intent.spent))
          return '422 intent_invalid';
        const { acted } = orders.find(({ order }) => order === json.order);
        return acted && !token ? '422 operation_exists' : String(status);
      }

      async function deliver(call) {
        const answer = expected(call);
        expect([call, gist(await app.post(`/${operation}`, call))]).toEqual([call, answer]);
        if (answer === '423 operation_held') known.get(call.key).hold = 'open';
        if (answer === '402') known.set(call.key, { state: 'failed', answeredOn: day });
        if (answer === '201') {
          known.set(call.key, { state: 'completed', answeredOn: day });
          orders.find(({ order }) => order === call.json.order).acted++;
          Object.assign(intents.get(call.headers['idempotency-intent']) ?? {}, { spent: true });
        }
        const entry = known.get(call.key);
        const state = entry?.hold === 'open' ? 'held' : (entry?.state ?? 'not_found');
        expect((await statusOf(app, operation, call.key)).state).toBe(state);
      }

      const fresh = (order: string, headers = {}) => {
        const json = { order, fail: pick([undefined, undefined, undefined, 402, 500]) };
        sent.push({ key: `k${sent.length}`, json, headers });
        return deliver(sent.at(-1));
      };
      const about = (key: string) => ({ account: 'alice', operation, key, ...signed });
      const events = {
        fresh: () => fresh(pick(orders).order),
        again: () => sent.length && deliver(pick(sent)),
        retry: () => known.size && deliver(pick(sent.filter(({ key }) => known.has(key)))),
        async spend() {
          const token = pick([...intents.keys()].slice(-2));
          if (!token) return;
          const own = intents.get(token).order;
          await fresh(pick([own, own, pick(orders).order]), { 'idempotency-intent': token });
        },
        async authorize() {
          const call = pick(sent.filter(({ key, json }) => known.has(key) && !json.fail));
          if (!call) return;
          const { intent } = await ledger.authorize(about(call.key));
          const entry = known.get(call.key);
          if (entry.hold === 'open') entry.hold = 'authorized';
          intents.set(intent, { order: call.json.order, issuedOn: day });
          orders.find(({ order }) => order === call.json.order).granted++;
        },
        async resolve() {
          const [key, entry] = pick([...known].filter(([, { hold }]) => hold === 'open')) ?? [];
          if (!entry) return;
          entry.hold = pick(['happened', 'dismissed']);
          await ledger.resolve({ ...about(key), outcome: entry.hold });
        },
        async remove() {
          const model = pick(orders);
          model.deleted += await shipments.countBy({ order: model.order });
          await shipments.delete({ order: model.order });
          await ledger.release({ account: 'alice', operation, businessId: model.order });
        },
        // Every record and intent expires, but no entry: the shortest grace is 30 days.
        expire: () => day < 29 && age(app, DAY).then(() => day++),
        sweep: () => sweep(app.nest),
      };

      for (let step = 0; step < STEPS; step++) {
        await pick([...Object.values(events), events.spend])();
        const present = await shipments.find();
        for (const { order, granted, deleted, acted } of orders) {
          const effects = deleted + present.filter((each) => each.order === order).length;
          expect(effects).toBe(acted);
          expect(effects).toBeLessThanOrEqual(1 + granted);
        }
      }
      expect(Math.max(...orders.map(({ acted }) => acted))).toBeGreaterThan(1);
    },
    60_000,
  );
});
