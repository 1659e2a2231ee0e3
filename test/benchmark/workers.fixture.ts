// The part of the fixture that delivers effects: by this package, or by pg-boss.
import { createRequire } from 'node:module';
import { Injectable } from '@nestjs/common';
import { EffectHandler } from 'nestjs-typeorm-idempotency';
import { DataSource, type EntityManager } from 'typeorm';
import { checkpoint } from '../support/fixture.js';
import type { Deliveries } from './shop.js';

export const requirePeer = createRequire(new URL('./peers/', import.meta.url));

export const deliveries: Deliveries = { delivered: 0, firstAt: 0, lastAt: 0, delays: [] };

async function deliver(payload: { at: number }): Promise<void> {
  await checkpoint('deliver');
  deliveries.lastAt = performance.now();
  deliveries.firstAt ||= deliveries.lastAt;
  deliveries.delivered++;
  if (deliveries.delays.length < 200) deliveries.delays.push(Date.now() - payload.at);
}

@EffectHandler('charge', { authority: 'payments', window: '24h', timeout: '5m' })
class Charge {
  async deliver({ payload }) {
    await deliver(payload);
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

/**
 * It has 16 jobs in hand at once, as this package has by default, and never rests while there are
 * more. With its own defaults it would take one job every two seconds.
 */
const WORK = { batchSize: 16, burstWhenBatchFull: true, pollingIntervalSeconds: 0.5 };

@Injectable()
export class Boss {
  private boss;

  constructor(private readonly dataSource: DataSource) {}

  async onApplicationBootstrap() {
    const { PgBoss } = requirePeer('pg-boss');
    this.boss = await new PgBoss(this.dataSource.options.url).start();
    await this.boss.createQueue('charge');
    await this.boss.work('charge', WORK, (jobs) =>
      Promise.all(jobs.map(({ data }) => deliver(data))),
    );
  }

  send(manager: EntityManager, payload: object) {
    const executeSql = async (sql, values) => ({ rows: await manager.query(sql, values) });
    return this.boss.send('charge', payload, { db: { executeSql } });
  }
}

export const WORKERS = { ours: [Charge, Stall], 'pg-boss': [Boss] };
