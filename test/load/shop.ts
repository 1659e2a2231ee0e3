// The app of the load tests. A request's body says what its handler does.
import { Body, Controller, Get, Inject, Injectable, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomBytes } from 'node:crypto';
import { Column, DataSource, Entity, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';
import {
  type AppOptions,
  checkpoint,
  type DatabaseName,
  Gate,
  type HttpClient,
  TestApp,
  TestDatabase,
  until,
} from '../support/index.js';

@Entity('purchase')
export class Purchase {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar', { length: 100 }) name: string;
}

@Entity('stock')
export class Stock {
  @PrimaryColumn('varchar', { length: 100 }) item: string;
  @Column('int') sold: number;
}

export interface Order {
  /** Of the purchase, and of the place where the handler may be stopped, just before it is saved. */
  name: string;
  /** Counts a sale of this item first, which opens the transaction and locks the item's row. */
  item?: string;
  rows?: number;
  answerBytes?: number;
}

@Injectable()
export class Shop {
  /** The name of each order that a handler has begun. */
  readonly runs: string[] = [];
  private readonly stops = new Map<string, () => Promise<unknown>>();

  constructor(@Inject(DataSource) readonly dataSource: DataSource) {}

  /** The next run of this order calls `stop` before it saves. */
  stopOnce(name: string, stop: () => Promise<unknown>): void {
    this.stops.set(name, stop);
  }

  async buy({ name, item, rows = 1, answerBytes = 0 }: Order) {
    const { manager } = this.dataSource;
    const stop = this.stops.get(name);
    this.stops.delete(name);
    this.runs.push(name);
    if (item) await manager.increment(Stock, { item }, 'sold', 1);
    await (stop ? stop() : checkpoint(name));
    for (let row = 0; row < rows; row++) await manager.insert(Purchase, { name });
    return { receipt: randomBytes(8 + answerBytes * 0.75).toString('base64') };
  }
}

const id = (request) => request.body.name;

@Controller()
class ShopController {
  constructor(@Inject(Shop) private readonly shop: Shop) {}

  @Post('keyed')
  @Idempotent('keyed')
  keyed(@Body() order) {
    return this.shop.buy(order);
  }

  @Post('ledger')
  @Idempotent('ledger', { ledger: { id } })
  ledger(@Body() order) {
    return this.shop.buy(order);
  }

  @Post('external')
  @Idempotent('external', { ledger: { id, external: { authority: 'payments', window: '24h' } } })
  external(@Body() order) {
    return this.shop.buy(order);
  }

  /** Its provider knows no keys, so a run that was cut short is held for a person. */
  @Post('unkeyed-provider')
  @Idempotent('unkeyed-provider', { ledger: { id, external: { authority: 'post', window: 0 } } })
  unkeyedProvider(@Body() order) {
    return this.shop.buy(order);
  }

  @Post('bare')
  bare(@Body() order) {
    return this.shop.buy(order);
  }

  @Get('purchases')
  count() {
    return this.shop.dataSource.manager.count(Purchase);
  }
}

export const KEYED_ROUTES = ['keyed', 'ledger', 'external'];

/** With the module's own wait for overload, in place of the one that other tests have. */
export const shopOptions = (options: AppOptions = {}): AppOptions => ({
  ...options,
  entities: [Purchase, Stock],
  controllers: [ShopController, ...(options.controllers ?? [])],
  providers: [Shop, ...(options.providers ?? [])],
  idempotency: { connectionTimeout: undefined, ...options.idempotency },
});

/** For an instance on a database that another has set up. */
export const furtherShopOptions = () => shopOptions({ typeorm: { synchronize: false } });

export const shopOf = (app: TestApp) => app.nest.get(Shop);

/** The order's name is its key. */
export const buy = (app: HttpClient, route: string, order: Order, headers = {}) =>
  app.post(`/${route}`, { key: order.name, json: order, headers });

/** Sends an order, and stops its handler before it saves. `finish` lets it go on to `last`. */
export async function begin(app: TestApp, route: string, order: Order, headers = {}) {
  const gate = new Gate();
  let last: (() => unknown) | undefined;
  shopOf(app).stopOnce(order.name, () => gate.pass().then(() => last?.()));
  const reply = buy(app, route, order, headers);
  const early = await Promise.race([gate.reached, reply]);
  if (early) throw new Error(`The handler did not run: ${early.status} ${early.text}`);
  return {
    finish(step?: () => unknown) {
      last = step;
      gate.open();
      return reply;
    },
  };
}

export const ordersNamed = (prefix: string, count: number, order?: Partial<Order>): Order[] =>
  Array.from({ length: count }, (_, index) => ({ name: `${prefix}-${index}`, ...order }));

export const statusesOf = async (replies: Promise<{ status: number }>[]) =>
  (await Promise.all(replies)).map(({ status }) => status);

export const countPurchases = (database: TestDatabase, prefix: string) =>
  database.count('purchase', `name LIKE '${prefix}%'`);

/** Sends the order again and again, as a client would, until it is served. */
export const buyUntilServed = (app: HttpClient, route: string, order: Order) =>
  until(async () => expect((await buy(app, route, order)).status).toBe(201));

/** One shop for the enclosing `describe`, which reaches its database through `link`. */
export function useLinkedShop<Link extends { start(): unknown; close(): unknown }>(
  name: DatabaseName,
  createLink: (database: TestDatabase) => Link,
) {
  const database = new TestDatabase(name);
  const link = createLink(database);
  const app = new TestApp({ database: link }, shopOptions());
  beforeAll(async () => {
    await database.create();
    await link.start();
    await app.start();
  });
  afterAll(async () => {
    await app.close();
    await link.close();
    await database.drop();
  });
  return { app, link, database };
}

/** The shop in a process of its own. Its `input` is more options for the app. */
export const SHOP_FIXTURE = new URL('./shop.fixture.ts', import.meta.url);
