import { until } from '../../support/gates.js';
import type { Bench } from '../bench.js';
import { profile } from '../profile.js';
import { interleave, median, ratios, report, spread } from '../rounds.js';
import { settings } from '../settings.js';
import type { Deliveries } from '../shop.js';
import { CLIENTS, drive, type Subject } from '../subject.js';
import { memoryOf } from './memory.js';

const ROWS = {
  'enqueued and delivered': {},
  'the same under @Idempotent': { path: '/enqueue-in-attempt' },
  'draining a backlog': { backlog: true },
};

export const deliveriesOf = ({ app }: Subject) => app.call('deliveries') as Promise<Deliveries>;

/**
 * Each request saves an order and enqueues its effect, in one transaction. Gives the effects
 * delivered in a second, from the first to the last.
 */
async function deliveryRate(
  subject: Subject,
  seconds: number,
  { backlog = false, path = '/enqueue' } = {},
) {
  const { app, database } = subject;
  await app.call('resetDeliveries');
  const earlier = await database.count('orders');
  const gate = backlog ? await app.hold('deliver') : undefined;
  await drive(subject, path, { seconds, clients: CLIENTS * settings.scale });
  await until(async () => (await app.call('enqueuing')) === 0);
  gate?.open();

  const enqueued = (await database.count('orders')) - earlier;
  await until(async () => (await deliveriesOf(subject)).delivered >= enqueued, 240_000);
  const { delivered, firstAt, lastAt } = await deliveriesOf(subject);
  return delivered / ((lastAt - firstAt) / 1000);
}

/** This package's outbox beside pg-boss, on the same server. */
export async function effects(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours', worker: 'ours' });
  const boss = await bench.subject({ protection: 'none', worker: 'pg-boss' });
  for (const subject of [ours, boss]) await deliveryRate(subject, settings.warmUp);

  // pg-boss polls twice a second, which a short round would magnify.
  const seconds = 3 * settings.seconds;
  for (const [title, load] of Object.entries(ROWS)) {
    const rates = await interleave({
      ours: () => deliveryRate(ours, seconds, load),
      boss: () => deliveryRate(boss, seconds, load),
    });
    const perSecond = [rates.ours, rates.boss].map((values) => median(values).toFixed(0));
    report(
      `${title}, against pg-boss`,
      `${spread(ratios(rates.ours, rates.boss))}: ${perSecond.join(' and ')} a second`,
    );
  }
  report('memory of this package', await memoryOf(ours));
  report('memory of pg-boss', await memoryOf(boss));
  if (settings.profile) await profile(ours, 'postgres-effects', () => deliveryRate(ours, 5));
}
