import { HttpException, Inject } from '@nestjs/common';
import { EffectHandler, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { DataSource, IsNull } from 'typeorm';
import { handlerFor, sendCharge } from '../contract/effects/handlers.js';
import { useProvider } from '../contract/effects/provider.js';
import { pay, PaymentsController, stall, untilEffects } from '../contract/ledger/declined.js';
import { ledgerOf, named, Shipment, signed } from '../contract/ledger/shipments-fixture.js';
import {
  createDatabase,
  expireLeases,
  Gate,
  startApp,
  type TestApp,
  until,
} from '../support/index.js';
import { type GaleraCluster, status } from './galera-cluster.js';

/** The ledger and effects, with an app and a worker on each node of a running cluster. */
export function describeLedgerOn(cluster: GaleraCluster): void {
  const provider = useProvider();
  const apps: TestApp[] = [];

  @EffectHandler('plain', {
    authority: 'plain-payments',
    window: 0,
    backoff: { initial: 10, max: 40 },
  })
  class ChargeAndShip extends handlerFor(provider, 'plain') {
    @Inject(DataSource) private readonly dataSource!: DataSource;

    settled({ payload }) {
      return this.dataSource.getRepository(Shipment).save({ order: payload.order });
    }
  }

  async function caughtUp() {
    const applied = () =>
      Promise.all(
        cluster.nodes.map(async (node) => Number(await status(node, 'wsrep_last_committed'))),
      );
    const latest = Math.max(...(await applied()));
    await until(async () => Math.min(...(await applied())) >= latest);
  }

  beforeAll(async () => {
    const { id } = await createDatabase('mariadb', cluster.nodes[0].url);
    for (const { url } of cluster.nodes) {
      const database = { name: 'mariadb', url: new URL(`/${id}`, url).href } as const;
      const app = await startApp(
        { database },
        {
          controllers: [PaymentsController],
          providers: [handlerFor(provider, 'deduplicating'), ChargeAndShip],
          entities: [Shipment],
          typeorm: { synchronize: apps.length === 0 },
          idempotency: { dispatch: { interval: 50 }, sweepInterval: false },
        },
      );
      apps.push(app);
      await caughtUp();
    }
  }, 120_000);
  afterAll(() => Promise.all(apps.map((app) => app.close())));

  it('charges and ships each order once when keys and workers race on every node', async () => {
    const orders = Array.from({ length: 20 }, (_, index) => `race-${index}`);
    for (const [index, order] of orders.entries()) {
      // The plain provider would charge for every send. The other loses its first reply.
      const json = { order, effects: [index % 2 ? 'plain' : 'deduplicating'] };
      if (index % 2 === 0) provider.script(order, 'lose');
      const replies = await Promise.all(
        apps.map((app, node) => pay(app, `${order}-${node}`, json)),
      );
      const [winner, ...losers] = replies.sort();

      expect(winner).toBe('201');
      for (const loser of losers) expect(loser).toMatch(/^(409 |422 operation_exists)/);
    }

    await until(
      async () => (await apps[0].count('IdempotencyEntry', { state: 'completed' })) === 20,
      30_000,
    );
    expect(orders.map((order) => provider.charges(order).length)).toEqual(orders.map(() => 1));
    await until(
      async () => (await apps[0].count('IdempotencyEntry', { attentionSince: IsNull() })) === 20,
      30_000,
    );
    const shipped = await apps[0].dataSource.getRepository(Shipment).find();
    expect(shipped.map(({ order }) => order).sort()).toEqual(
      orders.filter((_, index) => index % 2).sort(),
    );
  }, 90_000);

  it('lets only one key follow a refusal', async () => {
    const json = { order: 'declined' };
    provider.script('declined', 'decline');
    await pay(apps[0], 'first', json);
    await untilEffects(apps[0], 'first', ['failed']);

    const finish = await stall(apps[1], 'stalled', json);
    await expireLeases(apps[1].database);
    expect(await pay(apps[2], 'second', json)).toBe('201');
    expect(await finish()).toBe('422 operation_exists');
    await untilEffects(apps[2], 'second', ['confirmed']);
    expect(provider.charges('declined')).toHaveLength(1);
  });

  it.each([404, 500])(
    'keeps a call in line that another node made while the first gave %i',
    async (code) => {
      const order = `in-line-${code}`;
      const run = (node: number, key: string, work: (key: () => string) => Promise<unknown>) => {
        const idempotency = apps[node].nest.get(IdempotencyService);
        const ledger = {
          id: () => order,
          external: { authority: 'payments', window: '24h', keyed: true },
        };
        const job = { ...named('in-line', key), ledger, record: (status) => status === 404 };
        return idempotency
          .run(job, () => work(() => idempotency.current()!.downstreamKey('charge')))
          .catch((error) => error.code);
      };
      const charge = (key: () => string) =>
        sendCharge(`${provider.url}/deduplicating`, key(), { order }).then(() => 'paid');
      const gate = new Gate();
      const first = run(0, order, () =>
        gate.pass().then(() => Promise.reject(new HttpException('No.', code))),
      );
      await gate.reached;
      await expireLeases(apps[0].database);
      provider.script(order, 'lose');
      await run(1, order, charge);
      await caughtUp();
      gate.open();
      await first;

      expect(await run(2, `${order}-again`, charge)).toBe('idempotency_operation_exists');
      expect(await run(2, order, charge)).toBe('paid');
      expect(provider.charges(order)).toHaveLength(1);
    },
  );

  it('runs a held request once after never_ran, whichever nodes it reaches', async () => {
    const json = { order: 'held' };
    const ledger = ledgerOf(apps[0]);
    await ledger.declareGap({ from: new Date(0), to: new Date(1), holdUndated: true, ...signed });
    expect(await pay(apps[0], 'held', json)).toBe('423 operation_held');
    await ledger.resolve({ ...named('freeing', 'held'), outcome: 'never_ran', ...signed });

    const finish = await stall(apps[1], 'held', json);
    await expireLeases(apps[1].database);
    expect(await pay(apps[2], 'held', json)).toBe('201');
    expect(await finish()).toBe('201 replayed');
    await untilEffects(apps[2], 'held', ['confirmed']);
    expect(provider.keysSent('held')).toHaveLength(1);
  });
}
