import { randomUUID } from 'node:crypto';
import type { ServerName } from '../../support/servers/database-servers.js';
import type { Bench } from '../bench.js';
import { profile } from '../profile.js';
import { addRecords } from '../records.js';
import { interleave, median, ratios, report, spread } from '../rounds.js';
import { chosen, settings } from '../settings.js';
import { ORDER, WAIT } from '../shop.js';
import { CLIENTS, drive, replaysOf, type Subject } from '../subject.js';
import { memoryOf } from './memory.js';

interface Row {
  path: string;
  /** Whose rate ours is divided by. */
  against: 'peer' | 'none';
  waits?: boolean;
  replays?: boolean;
}

const MAIN_ROWS: Record<string, Row> = {
  save: { path: '/orders', against: 'peer' },
  transaction: { path: '/transaction', against: 'peer' },
  waiting: { path: '/waiting', against: 'peer', waits: true },
  replay: { path: '/orders', against: 'peer', replays: true },
  'every-route': { path: '/every-route', against: 'peer' },
  undecorated: { path: '/undecorated', against: 'none' },
};

/** The rest run only when `--row` names them. */
const ROWS: Record<string, Row> = {
  ...MAIN_ROWS,
  ledger: { path: '/ledger', against: 'peer' },
  unprotected: { path: '/orders', against: 'none' },
};

const RIVALS = { peer: 'the Redis peer', none: 'an app without the module' };
const RECORDS = 100_000;
const WAITING_CLIENTS = 100;

/** Measures one row on one subject, and notes the app's CPU time for each request. */
async function meterOf(subject: Subject, { path, waits, replays }: Row) {
  const { app } = subject;
  const { scale } = settings;
  // Clients that start together finish in waves, and a round would count only whole waves.
  const load = waits
    ? { clients: WAITING_CLIENTS * scale, stagger: WAIT }
    : { clients: CLIENTS * scale, ...(replays && (await replaysOf(subject, path, 500))) };
  const cpuTimes: number[] = [];

  async function measure(seconds = settings.seconds * (waits || scale > 1 ? 2 : 1)) {
    const before = (await app.call('cpuTime')) as number;
    const { rate, requests } = await drive(subject, path, { seconds, ...load });
    // This one queues behind those that wrk left, which would otherwise slow the next measurement.
    await app.post(path, { key: randomUUID(), json: ORDER });
    cpuTimes.push((((await app.call('cpuTime')) as number) - before) / requests);
    return rate;
  }
  return { measure, cpuTimes };
}

async function compare(name: string, ours: Subject, rival: Subject): Promise<void> {
  const row = ROWS[name];
  const meters = [await meterOf(ours, row), await meterOf(rival, row)];
  // Each row runs some code that no earlier one has.
  for (const { measure } of meters) await measure(Math.ceil(settings.warmUp / 3));
  const rates = await interleave({ ours: meters[0].measure, rival: meters[1].measure });

  const perSecond = [rates.ours, rates.rival].map((values) => median(values).toFixed(0));
  const cpu = meters.map(({ cpuTimes }) => median(cpuTimes).toFixed(0));
  report(
    `${name}, against ${RIVALS[row.against]}`,
    `${spread(ratios(rates.ours, rates.rival))}: ${perSecond.join(' and ')} a second, ` +
      `at ${cpu.join(' and ')} µs of the app's CPU each`,
  );
  if (!settings.profile) return;
  await profile(ours, `${ours.database.name}-${name}`, () => meters[0].measure(5));
}

/** Each kind of request, beside `@node-idempotency/nestjs` or beside no module at all. */
export async function targets(bench: Bench, server: ServerName): Promise<void> {
  const names = chosen('row', settings.rows ?? Object.keys(MAIN_ROWS), Object.keys(ROWS));
  const records = RECORDS * settings.scale;
  const ours = await bench.subject(
    { protection: 'ours', options: { everyRoute: true } },
    await bench.database(server),
  );
  await addRecords(ours, records);

  const subjects: Record<string, Subject> = { ours };
  for (const protection of new Set(names.map((name) => ROWS[name].against))) {
    const redis = protection === 'peer' ? await bench.redis(records) : undefined;
    subjects[protection] = await bench.subject({ protection, redis }, await bench.database(server));
  }
  // This also makes a route without the decorator pay for async context, as it does in a real app.
  for (const subject of Object.values(subjects)) {
    await drive(subject, '/orders', { seconds: settings.warmUp });
  }

  report('stored records, and clients', `${records} and ${CLIENTS * settings.scale}`);
  for (const name of names) await compare(name, ours, subjects[ROWS[name].against]);
  for (const [name, subject] of Object.entries(subjects)) {
    report(`memory of ${RIVALS[name] ?? 'this package'}`, await memoryOf(subject));
  }
}
