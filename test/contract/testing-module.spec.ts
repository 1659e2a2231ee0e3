import { Body, ConflictException, Controller, Inject, Module, Post } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { getRepositoryToken, InjectRepository } from '@nestjs/typeorm';
import {
  EffectOutbox,
  IdempotencyModule,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { IdempotencyTestingModule } from 'nestjs-typeorm-idempotency/testing';
import { DataSource, EntityManager } from 'typeorm';
import { HttpClient } from '../support/http-client.js';

class Order {}

@Controller()
class OrdersController {
  constructor(
    @InjectRepository(Order) private readonly orders,
    @Inject(EffectOutbox) private readonly effects: EffectOutbox,
  ) {}

  @Post('orders')
  @Idempotent('orders.create', { ledger: true, required: true })
  async create(@Body() { sku }) {
    if (sku === 'gone') throw new ConflictException();
    const order = await this.orders.save({ sku });
    return { ...order, ...(await this.effects.enqueue('charge', order)) };
  }
}

const saved: object[] = [];
const repository = { save: async (order) => ({ ...order, id: saved.push(order) }) };

@Module({
  controllers: [OrdersController],
  providers: [{ provide: getRepositoryToken(Order), useValue: repository }],
})
class OrdersModule {}

const compile = (providers = []) =>
  Test.createTestingModule({
    imports: [IdempotencyTestingModule, OrdersModule],
    providers,
  }).compile();

describe('IdempotencyTestingModule', () => {
  beforeEach(() => void (saved.length = 0));

  it('runs a route each time, with a key or without, and keeps its errors', async () => {
    const app = await (await compile()).createNestApplication().listen(0, '127.0.0.1');
    const http = Object.assign(new HttpClient(), { url: `http://127.0.0.1:${app.address().port}` });
    try {
      const statuses = [];
      for (const [key, sku] of [
        ['k', 'a'],
        ['k', 'a'],
        [undefined, 'b'],
        ['k', 'gone'],
      ]) {
        statuses.push((await http.post('/orders', { key, account: null, json: { sku } })).status);
      }

      expect(statuses).toEqual([201, 201, 201, 409]);
      expect(saved).toEqual([{ sku: 'a' }, { sku: 'a' }, { sku: 'b' }]);
    } finally {
      app.close().closeAllConnections();
    }
  });

  it('notes what is enqueued, for each testing module apart', async () => {
    const [module, other] = [await compile(), await compile()];
    const { key } = await module.get(OrdersController).create({ sku: 'a' });
    const later = await module.get(EffectOutbox).enqueue('remind', 1, { delay: '1h' });

    expect(module.get(IdempotencyTestingModule).enqueued).toStrictEqual([
      { name: 'charge', payload: { id: 1, sku: 'a' } },
      { name: 'remind', payload: 1, options: { delay: '1h' } },
    ]);
    expect(later.key).not.toBe(key);
    expect(other.get(IdempotencyTestingModule).enqueued).toEqual([]);
  });

  it("replaces an app's own import", async () => {
    const idempotency = IdempotencyModule.forRoot();
    @Module({ imports: [idempotency, OrdersModule] })
    class AppModule {}
    const module = await Test.createTestingModule({ imports: [AppModule] })
      .overrideModule(idempotency)
      .useModule(IdempotencyTestingModule)
      .compile();
    await module.get(OrdersController).create({ sku: 'a' });

    expect(module.get(IdempotencyTestingModule).enqueued).toHaveLength(1);
  });

  it.each([IdempotencyService, EffectOutbox, OperationLedger])(
    'has every method of %p',
    async (type) => {
      const methods = Object.getOwnPropertyNames(type.prototype).slice(1);

      expect(Object.keys((await compile()).get(type))).toEqual(expect.arrayContaining(methods));
    },
  );

  it('runs jobs and callbacks at once, and finds nothing in the ledger', async () => {
    const module = await compile();
    const [service, ledger] = [module.get(IdempotencyService), module.get(OperationLedger)];
    const job = { account: 'alice', operation: 'bill', key: 'k' };
    let runs = 0;
    service.afterCommit(() => ++runs);

    expect(await service.run(job, () => ++runs)).toBe(2);
    expect(await service.run(job, () => ++runs)).toBe(3);
    expect(await service.outside(() => ++runs)).toBe(4);
    expect(service.current()!.downstreamKey('a')).not.toBe(service.current()!.downstreamKey('b'));
    expect(await ledger.find(job)).toEqual({ operation: 'bill', state: 'not_found' });
  });

  it("gives the test's own manager, and says so if there is none", async () => {
    const manager = {};
    const managerWith = async (...providers) =>
      (await compile(providers)).get(IdempotencyService).current()!.manager;

    expect(await managerWith({ provide: EntityManager, useValue: manager })).toBe(manager);
    expect(await managerWith({ provide: DataSource, useValue: { manager } })).toBe(manager);
    await expect(managerWith()).rejects.toThrow('{ provide: EntityManager');
  });
});
