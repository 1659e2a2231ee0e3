import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import type { TestApp } from '../../support/app.js';
import { until } from '../../support/gates.js';
import { ageEffects, checkOut, HOUR, statusOf } from './checkout.js';
import { KINDS } from './handlers.js';
import type { Fault, PaymentProvider } from './provider.js';

const EFFECTS_EACH = 8;
const FAULTS: Fault[] = ['lose', 'lose', 'drop', 'delay', 'busy', 'decline'];

/** By order and try, so that the seed decides and the workers' timing does not. */
function roll(seed: string, sides: number): number {
  return createHash('sha256').update(seed).digest().readUInt32BE() % sides;
}

export async function enqueueBacklog(
  app: TestApp,
  provider: PaymentProvider,
  size: number,
): Promise<void> {
  provider.keepsAlive = true;
  provider.fault = (order, tries) => FAULTS[roll(`${order} ${tries}`, 24)];
  for (let order = 0; order < size / EFFECTS_EACH; order++) {
    const effects = Array.from({ length: EFFECTS_EACH }, (_, position) => ({
      name: KINDS[position % 2],
      order: `backlog-${order}-${position}`,
    }));
    await checkOut(app, `backlog-${order}`, ...effects);
  }
}

/** Waits for the backlog to drain, with webhooks, and compares the ledger with the books throughout. */
export async function auditBacklog(
  app: TestApp,
  provider: PaymentProvider,
  size: number,
): Promise<void> {
  const lies: unknown[] = [];
  const webhooks: Promise<unknown>[] = [];
  let announced = provider.books.length;

  await until(async () => {
    const columns = ['id', 'state', 'token', 'dueAt', 'reference'];
    const rows = await app.dataSource
      .createQueryBuilder()
      .select(columns.map((column) => app.dataSource.driver.escape(column)))
      .from('IdempotencyEffect', 'effect')
      .where("mode = 'outbox'")
      .getRawMany();
    const books = new Map(provider.books.map((charge) => [charge.key, charge]));
    for (const { id, state, reference } of rows) {
      const charge = books.get(id);
      if (state === 'confirmed' && (charge?.id !== reference || charge?.declined)) lies.push(id);
      if (state === 'failed' && !charge?.declined) lies.push(id);
    }

    for (const { key, id, declined } of provider.books.slice(announced)) {
      if (declined || roll(key, 20) > 0) continue;
      webhooks.push(
        app.nest
          .get(EffectOutbox)
          .confirm(key, { reference: id })
          .catch((error) => lies.push(error)),
      );
    }
    announced = provider.books.length;

    // Time passes for those that wait until "absent" counts, once all that was on its way has landed.
    const waiting = rows.filter(({ token, dueAt }) => !token && dueAt > Date.now() + 60_000);
    provider.landDelayed();
    if (waiting.length > 0) await ageEffects(app, HOUR, ...waiting.map(({ id }) => id));
    await sleep(300);
    const unsettled = rows.filter(({ state }) => state !== 'confirmed' && state !== 'failed');
    expect(unsettled.slice(0, 5)).toEqual([]);
  }, 120_000);
  await Promise.all(webhooks);
  provider.landDelayed();

  expect(lies).toEqual([]);
  const booked = provider.books.filter(({ order }) => order.startsWith('backlog-'));
  expect(booked).toHaveLength(size);
  expect(new Set(booked.map(({ order }) => order)).size).toBe(size);
  for (let order = 0; order < size / EFFECTS_EACH; order++) {
    const own = booked.filter((charge) => charge.order.startsWith(`backlog-${order}-`));
    const state = own.some(({ declined }) => declined) ? 'partial' : 'completed';
    expect((await statusOf(app, `backlog-${order}`)).state).toBe(state);
  }
}
