import { Controller, Post } from '@nestjs/common';
import {
  IdempotencyService,
  Idempotent,
  OperationLedger,
  EffectOutbox,
} from 'nestjs-typeorm-idempotency';
import { expireKey, sweep } from 'nestjs-typeorm-idempotency/testing';
import { DefaultNamingStrategy } from 'typeorm';
import {
  createDatabase,
  databases,
  describeEach,
  isServer,
  startApp,
  type TestApp,
  until,
} from '../../support/index.js';
import { Charge, CONSOLE, DeskController } from '../console/desk.js';

const order = { account: 'alice', operation: 'orders.create', key: 'k' };
const signed = { by: 'sam', reason: 'Ticket 1' };

@Controller()
class TenantController {
  constructor(
    private readonly idempotency: IdempotencyService,
    private readonly ledger: OperationLedger,
  ) {}

  @Post('tenant')
  @Idempotent('tenant', { ambient: false })
  async work() {
    await this.idempotency.current()!.manager.query('SET LOCAL search_path = pg_catalog');
    await this.ledger.authorize({ ...order, ...signed });
    await this.ledger.declareGap({ from: new Date(1), to: new Date(2), ...signed });
    const [path] = await this.idempotency.current()!.manager.query('SHOW search_path');
    return { ...(await this.idempotency.eraseResponses('alice')), ...path };
  }
}

class Renaming extends DefaultNamingStrategy {
  override columnName(property: string) {
    return `c_${property.toLowerCase()}`;
  }
}

/** Sends each kind of query, and checks that a repeated read sees the write before it. */
async function useEverything(app: TestApp) {
  const ledger = app.nest.get(OperationLedger);
  const erase = () =>
    app.nest
      .get(IdempotencyService)
      .eraseResponses('alice')
      .then(({ erased }) => erased);
  const state = async () => (await ledger.find(order)).state;
  const search = async (query: string) =>
    (await app.get(`/console?${query}`, { headers: { cookie: 'staff=sam' } })).text;

  expect([await state(), await erase()]).toEqual(['not_found', 0]);
  expect(await search('q=k')).not.toContain('Order number 7');

  const json = { id: '7', effect: 'charge', fate: 'lost', note: 'SECRET' };
  expect((await app.post('/orders', { key: 'k', json })).text).toContain('SECRET');
  await until(() => JSON.stringify(app.logs).includes('waits for a person'));
  expect(await state()).toBe('unknown');
  await app.nest.get(EffectOutbox).confirm(app.nest.get(Charge).sent[0], { reference: 'ch_7' });
  expect([await state(), await erase(), await erase()]).toEqual(['completed', 1, 0]);
  expect(await search('q=k')).toContain('Order number 7');
  expect(await search('q=ch_7')).toContain('Order number 7');

  await ledger.authorize({ ...order, ...signed });
  await ledger.declareGap({ from: new Date(1), to: new Date(2), ...signed });
  await ledger.closeGap(signed);
  expect(await ledger.decisions(order)).toHaveLength(2);

  await expireKey(app.nest, order);
  const entries = app.dataSource.getRepository('IdempotencyEntry');
  await entries.createQueryBuilder().update({ sweepAt: 1 }).callListeners(false).execute();
  await sweep(app.nest);
  expect(await state()).toBe('not_found');
}

describeEach(databases, "the module's own queries", (name) => {
  let app: TestApp;
  afterEach(() => app.close());

  const start = async (typeorm: object, database: unknown = name) =>
    (app = await startApp(
      { database },
      {
        controllers: [DeskController, TenantController],
        providers: [Charge],
        idempotency: { console: CONSOLE, sweepInterval: false },
        typeorm,
      },
    ));

  it('are never cached, even with alwaysEnabled', async () => {
    await useEverything(await start({ cache: { alwaysEnabled: true, duration: 60_000 } }));

    const cache = app.dataSource.driver.escape('query-result-cache');
    expect(await app.dataSource.query(`SELECT * FROM ${cache}`)).toEqual([]);
  });

  it('keep responses and payloads out of the query log', async () => {
    const lines: string[] = [];
    const log = (...parts: unknown[]) => void lines.push(JSON.stringify(parts.slice(0, 2)));
    const logger = { logQuery: log, logQueryError: log, logSchemaBuild: log, log };
    await useEverything(await start({ logging: true, logger }));

    expect(lines.some((line) => /UPDATE.*idempotency_record/.test(line))).toBe(true);
    expect(lines.filter((line) => line.includes('SECRET'))).toEqual([]);
  });

  it("call none of the app's entity subscribers", async () => {
    const heard: string[] = [];
    const events = ['afterLoad', 'beforeInsert', 'beforeUpdate', 'beforeRemove'];
    const subscriber = Object.fromEntries(events.map((it) => [it, () => void heard.push(it)]));
    (await start({})).dataSource.subscribers.push(subscriber);
    await useEverything(app);

    expect(heard).toEqual([]);
  });

  it('work under any naming strategy, prefix and bigint setting', async () => {
    const naming = { entityPrefix: 'shop_', namingStrategy: new Renaming() };
    await useEverything(await start({ ...naming, parseInt8: true, bigNumberStrings: false }));
  });

  if (isServer(name)) {
    it('never go to a replica', async () => {
      // The replica has no tables, so any query there fails.
      const [primary, replica] = [await createDatabase(name), await createDatabase(name)];
      const replication = { master: { url: primary.url }, slaves: [{ url: replica.url }] };
      try {
        await useEverything(await start({ url: undefined, replication }, primary));
      } finally {
        await app.close();
        await Promise.all([primary.drop(), replica.drop()]);
      }
    });
  }

  if (name === 'postgres') {
    it("find their tables after a handler's SET LOCAL search_path", async () => {
      await (await start({})).post('/orders', { key: 'k', json: { id: '7' } });
      const reply = await app.post('/tenant', { key: 'k' });

      expect(reply.json).toEqual({ erased: 1, left: 0, search_path: 'pg_catalog' });
      expect(await app.database.count('idempotency_intent')).toBe(1);
    });
  }
});
