// Ordinary handlers, behind whichever protection the benchmark asks for.
// They save a copy of the body: `save()` adds the id to what it is given, which the peer would fingerprint.
import { EventEmitter } from 'node:events';
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { Body, Controller, Optional, Post } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import {
  EffectHandler,
  EffectOutbox,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import pg from 'pg';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import { RecordRepository } from '../../lib/keys/record.repository.js';
import { Sweeper } from '../../lib/keys/sweeper.js';
import { checkpoint, fixtureInput, serveFixture } from '../support/fixture.js';
import { POOL_SIZE, type Setup, WAIT } from './subject.js';

const setup: Setup = fixtureInput();
const peer =
  setup.protection === 'peer' &&
  createRequire(new URL('./peers/', import.meta.url))('@node-idempotency/nestjs');

function protect(operation: string, options = {}): MethodDecorator {
  if (peer) return peer.Idempotent();
  return setup.protection === 'ours' ? Idempotent(operation, options) : () => undefined;
}

@Entity('orders')
class Order {
  @PrimaryGeneratedColumn() id: number;
  @Column() sku: string;
  @Column() quantity: number;
}

let handlersStarted = 0;
const effects = { delivered: 0, firstAt: 0, lastAt: 0, delays: [] as number[] };

@EffectHandler('charge', { authority: 'payments', window: '24h' })
class Charge {
  async deliver({ payload }) {
    effects.lastAt = performance.now();
    effects.firstAt ||= effects.lastAt;
    effects.delivered++;
    if (effects.delays.length < 200) effects.delays.push(Date.now() - payload.at);
    return { reference: `ch_${payload.orderId}` };
  }
}

/** A provider that takes every request and never answers. */
@EffectHandler('stall', { authority: 'mail', window: '24h', timeout: '2s' })
class Stall {
  deliver() {
    return new Promise<never>(() => undefined);
  }
}

@Controller()
class Orders {
  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @Optional() private readonly outbox: EffectOutbox,
  ) {}

  @Post('undecorated')
  undecorated(@Body() order) {
    return this.orders.save({ ...order });
  }

  @Post('orders')
  @protect('orders.create')
  create(@Body() order) {
    return this.orders.save({ ...order });
  }

  @Post('ledger')
  @protect('orders.place', {
    ledger: {
      id: ({ headers }) => `cart-${headers['idempotency-key']}`,
      reference: ({ id }) => id,
    },
  })
  place(@Body() order) {
    return this.orders.save({ ...order });
  }

  @Post('effects')
  @protect('orders.pay', { ledger: true })
  async pay(@Body() { effect = 'charge', ...order }) {
    const saved = await this.orders.save({ ...order });
    await this.outbox.enqueue(effect, { orderId: saved.id, at: Date.now() });
    return saved;
  }

  @Post('transaction')
  @protect('orders.amend')
  amend(@Body() order) {
    return this.orders.manager.transaction(async (manager) => {
      const { identifiers } = await manager.insert(Order, { ...order });
      const { id } = identifiers[0];
      await manager.findOneBy(Order, { id });
      await manager.increment(Order, { id }, 'quantity', 1);
      await manager.insert(Order, { sku: 'wrapping', quantity: 1 });
      return manager.findOneBy(Order, { id });
    });
  }

  @Post('waiting')
  @protect('orders.quote')
  async wait(@Body() order) {
    handlersStarted++;
    await this.orders.findOneBy({ id: 1 });
    await sleep(WAIT);
    return this.orders.save({ ...order });
  }

  @Post('holding')
  @protect('orders.confirm')
  async hold(@Body() order) {
    handlersStarted++;
    const saved = await this.orders.save({ ...order });
    await sleep(WAIT);
    return saved;
  }

  @Post('mortal')
  @protect('orders.mortal')
  async mortal(@Body() order) {
    const saved = await this.orders.save({ ...order });
    await checkpoint('saved');
    return saved;
  }
}

const redis = { storage: { adapter: 'redis', options: { url: setup.redis } } };
const console = {
  path: 'console',
  guards: [{ canActivate: () => true }],
  actor: () => 'benchmark',
};
let messages: Record<string, number>;
let sweeper: Sweeper;

await serveFixture(
  {
    entities: [Order],
    controllers: [Orders],
    providers: setup.dispatches ? [Charge, Stall] : [],
    imports: peer ? [peer.NodeIdempotencyModule.forRootAsync(redis)] : [],
    typeorm: { poolSize: POOL_SIZE },
    idempotency: setup.protection === 'ours' && {
      connectionTimeout: undefined,
      sweepInterval: false,
      console,
      ...setup.options,
    },
  },
  {
    heap() {
      globalThis.gc!();
      return process.memoryUsage().heapUsed;
    },
    handlersStarted: () => handlersStarted,
    effects: () => effects,
    startSweeping(app) {
      sweeper = new Sweeper([app.nest.get(RecordRepository)], 1);
      sweeper.onApplicationBootstrap();
    },
    stopSweeping: () => sweeper.onModuleDestroy(),
    countMessages() {
      messages = {};
      pg.Connection.prototype.emit = function (name, ...args) {
        messages[name] = (messages[name] ?? 0) + 1;
        return EventEmitter.prototype.emit.call(this, name, ...args);
      };
    },
    messages: () => messages,
    /** The median time, in milliseconds, to find each of these business ids. */
    async lookUp(app, businessIds: string[]) {
      const ledger = app.nest.get(OperationLedger);
      const times = [];
      for (const businessId of businessIds) {
        const started = performance.now();
        const found = await ledger.find({
          account: 'alice',
          operation: 'orders.place',
          businessId,
        });
        times.push(performance.now() - started);
        if (found.state !== 'completed') throw new Error(`${businessId} is ${found.state}.`);
      }
      return times.sort((a, b) => a - b)[times.length >> 1];
    },
  },
);
