import { randomUUID } from 'node:crypto';
import type { Bench } from '../bench.js';
import { interleave, ratios, report, SECONDS, spread } from '../rounds.js';
import { drive, ORDER, replaysOf, type Subject, WAIT, warmUp } from '../subject.js';
import { rateOf, reportRates } from './throughput.js';

type Measurement = () => Promise<number>;

const ROWS: Record<string, (subject: Subject) => Measurement | Promise<Measurement>> = {
  waiting: (subject) => () => rateOfWaiting(subject),
  save: (subject) => rateOf(subject, '/orders'),
  transaction: (subject) => rateOf(subject, '/transaction'),
  replay: async (subject) => rateOf(subject, '/orders', await replaysOf(subject, '/orders')),
  undecorated: (subject) => rateOf(subject, '/undecorated'),
};

async function rateOfWaiting(subject: Subject): Promise<number> {
  // Clients that start together finish in waves, and a round would count only whole waves.
  const load = { seconds: 2 * SECONDS, clients: 100, stagger: WAIT };
  const { rate } = await drive(subject, '/waiting', load);
  // This one queues behind those that wrk left, which would otherwise slow the next measurement.
  await subject.app.post('/waiting', { key: randomUUID(), json: ORDER });
  return rate;
}

function chosenRows(): string[] {
  const known = Object.keys(ROWS);
  const rows = process.env.BENCHMARK_ROWS ? process.env.BENCHMARK_ROWS.split(',') : known;
  const unknown = rows.find((row) => !known.includes(row));
  if (unknown === undefined) return rows;
  throw new Error(`BENCHMARK_ROWS names "${unknown}". Choose from ${known.join(', ')}.`);
}

async function compare(row: string, ours: Subject, others: Record<string, Subject>): Promise<void> {
  const measurements: Record<string, Measurement> = { [row]: await ROWS[row](ours) };
  for (const [name, subject] of Object.entries(others)) {
    measurements[`${row}, ${name}`] = await ROWS[row](subject);
  }
  const rates = await interleave(measurements);
  reportRates(rates);
  for (const name of Object.keys(others)) {
    report(`${row}, against ${name}`, spread(ratios(rates[row], rates[`${row}, ${name}`])));
  }
}

/** Each kind of request on PostgreSQL, beside no protection and `@node-idempotency/nestjs`. */
export async function targets(bench: Bench, redis: { durable: boolean }): Promise<void> {
  const rows = chosenRows();
  const ours = await bench.subject({ protection: 'ours' });
  const none = await bench.subject({ protection: 'none' });
  const peer = await bench.subject({ protection: 'peer', redis: await bench.redis(redis) });
  for (const subject of [ours, none, peer]) await warmUp(subject);

  for (const row of rows) {
    await compare(row, ours, {
      ...(row !== 'replay' && { 'no protection': none }),
      [`the peer on ${redis.durable ? 'durable' : 'volatile'} Redis`]: peer,
    });
  }
}

export async function waitingOnMySql(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours' }, await bench.database('mysql'));
  const none = await bench.subject({ protection: 'none' }, await bench.database('mysql'));
  for (const subject of [ours, none]) await warmUp(subject);
  await compare('waiting', ours, { 'no protection': none });
}
