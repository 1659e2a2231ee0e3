import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/gates.js';
import type { Bench } from '../bench.js';
import { report, spread } from '../rounds.js';
import { ORDER } from '../shop.js';
import { drive, driveUntil, type Subject } from '../subject.js';
import { deliveriesOf } from './effects.js';
import { heapOf } from './memory.js';

/** Milliseconds from `enqueue`, which precedes the commit, to `deliver`. */
async function delays(subject: Subject): Promise<string> {
  for (let key = 0; key < 50; key++) {
    await subject.app.post('/effects', { key: `k${key}`, json: ORDER });
    await sleep(100);
  }
  await until(async () => (await deliveriesOf(subject)).delivered === 50);
  return `${spread((await deliveriesOf(subject)).delays, 0)} ms`;
}

export async function outbox(bench: Bench): Promise<void> {
  const idle = await bench.subject({ protection: 'ours', worker: 'ours' });
  report('delay of a new effect, when idle', await delays(idle));
  await idle.app.kill();

  const app = await bench.subject({ protection: 'ours' });
  await driveUntil(app, '/effects', 5000, { ...ORDER, effect: 'stall' });
  const beside = await bench.subject({ protection: 'ours', worker: 'ours' }, app.database);
  report('the same, beside 5,000 effects whose provider hangs', await delays(beside));
  await beside.app.kill();

  for (const size of [10_000, 100_000]) {
    const producer = await bench.subject({ protection: 'ours' }, await bench.database());
    await driveUntil(producer, '/effects', size * 0.5);
    const { rate } = await drive(producer, '/effects', { seconds: 3 });
    await driveUntil(
      producer,
      '/effects',
      size - (await producer.database.count('idempotency_effect')),
    );
    const backlog = await producer.database.count('idempotency_effect');

    const worker = await bench.subject({ protection: 'ours', worker: 'ours' }, producer.database);
    await until(async () => (await deliveriesOf(worker)).delivered > 5000, 60_000);
    report(`heap while draining ${backlog}`, await heapOf(worker));
    await until(
      () => sleep(500).then(async () => (await deliveriesOf(worker)).delivered >= backlog),
      600_000,
    );
    const { firstAt, lastAt } = await deliveriesOf(worker);
    const drained = backlog / ((lastAt - firstAt) / 1000);
    report(
      `draining ${backlog}, against enqueuing`,
      `${(drained / rate).toFixed(2)}: ${drained.toFixed(0)} and ${rate.toFixed(0)} per second`,
    );
  }
}
