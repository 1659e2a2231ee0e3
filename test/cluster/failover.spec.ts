import { Controller, Post } from '@nestjs/common';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { audit } from '../faults/audit.js';
import { Clients } from '../faults/clients.js';
import { Fleet } from '../faults/fleet.js';
import { outcomeOf } from '../faults/history.js';
import { Staged } from '../faults/staged.js';
import { WireTap } from '../faults/wire-tap.js';
import { createDatabase, describeWith, expireLeases, startApp, until } from '../support/index.js';
import { ReplicatedPostgres } from './replicated-postgres.js';

@Entity()
class Order {
  @PrimaryGeneratedColumn() id!: number;
}

@Controller()
class OrdersController {
  constructor(private readonly dataSource: DataSource) {}

  @Post('orders')
  @Idempotent('orders.create', { ledger: true })
  create() {
    return this.dataSource.manager.save(new Order());
  }

  @Post('hasty-orders')
  @Idempotent('orders.hasty', { timeout: '3s' })
  createInHaste() {
    return this.create();
  }
}

describeWith(['postgres'], 'a PostgreSQL standby that is promoted', () => {
  const cleanups: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  async function replicate(mode: 'sync' | 'async') {
    const pair = new ReplicatedPostgres(mode);
    cleanups.push(() => pair.stop());
    await pair.start();
    return { pair, database: await createDatabase('postgres', pair.primary.url) };
  }

  async function serveOrders(mode: 'sync' | 'async') {
    const { pair, database } = await replicate(mode);
    const address = await new WireTap(database).start();
    cleanups.push(() => address.close());
    const options = { entities: [Order], controllers: [OrdersController] };
    const app = await startApp({ database: address }, options);
    cleanups.push(() => app.close());

    const failOver = async () => {
      await pair.primary.kill();
      await pair.promote();
      address.upstream = pair.onStandby(database);
      await until(() => app.count(Order));
    };
    return { pair, app, failOver };
  }

  it('loses nothing under load, if it is synchronous', async () => {
    const { pair, database } = await replicate('sync');
    const promoted = pair.onStandby(database);
    const fleet = new Fleet();
    const clients = new Clients(fleet, 'failover');
    cleanups.push(() => fleet.stop());
    cleanups.push(() => clients.abandon());
    await fleet.start([database], { timeout: 30_000 });
    clients.start(8);
    await clients.reach(150);

    const [first, second] = fleet.instances;
    const running = await new Staged(clients, first).stopAt('written');
    const committed = new Staged(clients, second);
    await committed.trap({ statement: /COMMIT\b/, moment: 'after' });
    await pair.primary.kill();
    // The address moves first, so that the apps also meet a server that is still read-only.
    for (const { tap } of fleet.instances) tap.upstream = promoted;
    await until(async () => (await clients.send(first, clients.instruction())).status >= 500);
    await pair.promote();

    expect(outcomeOf(await running.finish())).toMatch(/^5/);
    expect(outcomeOf(await committed.delivery)).toBe('500 idempotency_outcome_unknown');
    expect([await running.wasKept(), await committed.wasKept()]).toEqual([false, true]);
    await clients.reach(clients.settled + 150);
    expect(await audit(fleet, clients, promoted)).toEqual([]);
  }, 240_000);

  it('never answers from a commit that the synchronous standby lacks', async () => {
    const { pair, app, failOver } = await serveOrders('sync');
    await pair.detachStandby();

    const unconfirmed = await app.post('/hasty-orders', { key: 'k1' });
    const duplicate = await app.post('/hasty-orders', { key: 'k1' });
    expect(unconfirmed.json.code).toBe('idempotency_outcome_unknown');
    expect(duplicate.json.code).toBe('idempotency_key_in_progress');

    await failOver();
    expect(await app.count(Order)).toBe(0);
    await expireLeases(app.database);
    const retry = await app.post('/hasty-orders', { key: 'k1' });
    expect([retry.status, retry.replayed, await app.count(Order)]).toEqual([201, false, 1]);
  }, 240_000);

  it('loses acknowledged keys if it is asynchronous, until a gap is declared', async () => {
    const { pair, app, failOver } = await serveOrders('async');
    const from = new Date();
    const headers = { 'idempotency-first-sent': from.toUTCString() };
    const send = (key: string) => app.post('/orders', { key, headers });
    await send('replicated');
    await pair.detachStandby();
    expect([(await send('lost-1')).status, (await send('lost-2')).status]).toEqual([201, 201]);

    await failOver();
    expect(await app.count(Order)).toBe(1);
    const repeated = await send('lost-1');
    expect([repeated.status, repeated.replayed]).toEqual([201, false]);

    const gap = { from, to: new Date(), by: 'on-call', reason: 'Failover' };
    await app.nest.get(OperationLedger).declareGap(gap);
    expect((await send('lost-2')).json.code).toBe('idempotency_operation_held');
    expect((await send('replicated')).replayed).toBe(true);
    expect(await app.count(Order)).toBe(2);
  }, 240_000);
});
