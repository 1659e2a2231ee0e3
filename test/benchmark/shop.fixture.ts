// Ordinary handlers, behind whichever protection the benchmark asks for.
// They save a copy of the body: `save()` adds the id to what it is given, which the peer would fingerprint.
import { EventEmitter } from 'node:events';
import { Session } from 'node:inspector/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Body, Controller, Optional, Post } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import {
  EffectOutbox,
  Idempotent,
  OperationLedger,
  SkipIdempotency,
} from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import pg from 'pg';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import { checkpoint, fixtureInput, serveFixture } from '../support/fixture.js';
import { POOL_SIZE, type Setup, WAIT } from './shop.js';
import { Boss, deliveries, requirePeer, WORKERS } from './workers.fixture.js';

const setup: Setup = fixtureInput();
const peer = setup.protection === 'peer' && requirePeer('@node-idempotency/nestjs');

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
let enqueuing = 0;

@Controller()
class Orders {
  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @Optional() private readonly outbox: EffectOutbox,
    @Optional() private readonly boss: Boss,
  ) {}

  @Post('undecorated')
  @SkipIdempotency()
  undecorated(@Body() order) {
    return this.orders.save({ ...order });
  }

  /** The module's `everyRoute` protects it. The peer has no such option. */
  @Post('every-route')
  @(peer ? peer.Idempotent() : () => undefined)
  plain(@Body() order) {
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

  /** The same transaction for this package and for pg-boss. */
  @Post('enqueue')
  enqueue(@Body() order) {
    enqueuing++;
    const done = this.orders.manager.transaction(async (manager) => {
      const { id } = await manager.save(Order, { ...order });
      const payload = { orderId: id, at: Date.now() };
      await (this.boss?.send(manager, payload) ??
        this.outbox.enqueue('charge', payload, { manager }));
    });
    return done.finally(() => enqueuing--);
  }

  /** It takes no key, so that neither side pays for a record. */
  @Post('enqueue-in-attempt')
  @protect('orders.enqueue', { key: () => undefined })
  enqueueInAttempt(@Body() order) {
    return this.enqueue(order);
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
  authorize: () => true,
  actor: () => 'benchmark',
};
let messages: Record<string, number>;
const inspector = new Session();

await serveFixture(
  {
    entities: [Order],
    controllers: [Orders],
    providers: setup.worker ? WORKERS[setup.worker] : [],
    imports: peer ? [peer.NodeIdempotencyModule.forRootAsync(redis)] : [],
    typeorm: { poolSize: POOL_SIZE },
    idempotency: setup.protection === 'ours' && {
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
    peakMemory: () => process.resourceUsage().maxRSS * 1024,
    cpuTime() {
      const { user, system } = process.cpuUsage();
      return user + system;
    },
    async startProfile() {
      inspector.connect();
      await inspector.post('Profiler.enable');
      await inspector.post('Profiler.start');
    },
    async stopProfile() {
      const { profile } = await inspector.post('Profiler.stop');
      inspector.disconnect();
      return profile;
    },
    enqueuing: () => enqueuing,
    deliveries: () => deliveries,
    resetDeliveries: () => Object.assign(deliveries, { delivered: 0, firstAt: 0, delays: [] }),
    sweep: (app) => sweep(app.nest),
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
