import { Body, Controller, Post } from '@nestjs/common';
import {
  EffectHandler,
  EffectOutbox,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { expireKey, sweep } from 'nestjs-typeorm-idempotency/testing';
import { DataSource } from 'typeorm';
import { databases, describeEach, isServer, until, useApp } from '../support/index.js';

const SPOILT = 'spoilt by a parser';
const order = { account: 'alice', operation: 'orders.create', key: 'k' };
/** TypeORM reads the schema through the app's parsers, so they behave until that is done. */
let isSpoiling = false;

function settingsOf(database: string) {
  if (database === 'postgres') {
    const parse = (text: string) => (isSpoiling ? SPOILT : text);
    return { extra: { types: { getTypeParser: () => parse } } };
  }
  const typeCast = (_field, next) => (isSpoiling ? (next(), SPOILT) : next());
  return isServer(database as never) ? { extra: { typeCast } } : {};
}

@EffectHandler('charge', { authority: 'bank', window: '1h' })
class Charge {
  readonly payloads: unknown[] = [];

  async deliver({ payload }) {
    this.payloads.push(payload);
    return { reference: 'ch_1' };
  }
}

@Controller()
class OrdersController {
  constructor(
    private readonly dataSource: DataSource,
    private readonly effects: EffectOutbox,
    private readonly ledger: OperationLedger,
  ) {}

  @Post('orders')
  @Idempotent('orders.create', { ledger: { id: (request) => request.body.cart } })
  async create(@Body() body) {
    await this.effects.enqueue('charge', body);
    return body;
  }

  @Post('audit')
  @Idempotent('audit')
  async audit() {
    const [status, [row]] = await Promise.all([
      this.ledger.find(order),
      this.dataSource.query('SELECT 1 AS one'),
    ]);
    await this.ledger.authorize({ ...order, by: 'sam', reason: 'Ticket 1' });
    return { status, own: String(row.one) };
  }
}

describeEach(
  databases.filter((name) => name !== 'sqljs'),
  "an app whose driver's settings change every value that it reads",
  (database) => {
    const app = useApp(
      { database },
      {
        controllers: [OrdersController],
        providers: [Charge],
        idempotency: { routes: { path: 'idempotency', guards: [{ canActivate: () => true }] } },
        typeorm: settingsOf(database),
      },
    );
    beforeAll(() => {
      isSpoiling = true;
      if (database === 'better-sqlite3') {
        app.dataSource.driver.databaseConnection.defaultSafeIntegers(true);
      }
    });
    afterAll(() => void (isSpoiling = false));

    it('replays, delivers effects, gives statuses and sweeps', async () => {
      const json = { cart: 'c1', total_cents: 5 };
      const first = await app.post('/orders', { key: 'k', json });
      const retry = await app.post('/orders', { key: 'k', json });
      expect([first.status, retry.status, retry.replayed]).toEqual([201, 201, true]);
      expect(retry.json).toEqual(json);

      const status = {
        state: 'completed',
        responseStatus: 201,
        businessId: 'c1',
        effects: expect.arrayContaining([expect.objectContaining({ reference: 'ch_1' })]),
      };
      await until(async () => {
        expect((await app.get('/idempotency/operations/orders.create/k')).json).toMatchObject(
          status,
        );
      }, 5000);
      expect(app.nest.get(Charge).payloads).toEqual([json]);

      const audit = await app.post('/audit', { key: 'a' });
      expect(audit.json).toMatchObject({ status, own: isServer(database) ? SPOILT : '1' });
      expect(await app.nest.get(OperationLedger).decisions(order)).toEqual([
        { kind: 'authorized', by: 'sam', reason: 'Ticket 1', at: expect.any(Date) },
      ]);

      expect(await app.nest.get(IdempotencyService).eraseResponses('alice')).toMatchObject({
        erased: 2,
      });
      await expireKey(app.nest, order);
      await sweep(app.nest);
      await expect(expireKey(app.nest, order)).rejects.toThrow('has no record');
      expect((await app.post('/orders', { key: 'k', json })).status).toBe(422);
    });
  },
);
