import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type AppProcess, startProcess } from '../support/app-process.js';
import type { TestDatabase } from '../support/database.js';
import { ORDER, type Setup } from './shop.js';

export const CLIENTS = 16;

export interface Load {
  seconds: number;
  clients?: number;
  /** Milliseconds over which the clients' first requests are spread. */
  stagger?: number;
  /** Go round this many keys under `prefix`, instead of sending a new key each time. */
  cycle?: number;
  prefix?: string;
  body?: object;
}

/** An app in a process of its own, on a database of its own. */
export interface Subject {
  app: AppProcess;
  database: TestDatabase;
}

export async function startSubject(database: TestDatabase, setup: Setup): Promise<Subject> {
  const app = await startProcess(new URL('./shop.fixture.ts', import.meta.url), {
    database,
    input: setup,
    execArgv: ['--expose-gc'],
  });
  return { app, database };
}

/** Drives a route with wrk. Any answer but a success spoils the figure, so it throws. */
export async function drive(
  { app }: Subject,
  path: string,
  load: Load,
): Promise<{ rate: number; requests: number }> {
  const { seconds, clients = CLIENTS, stagger = 0, cycle = 0, body = ORDER } = load;
  const prefix = load.prefix ?? randomBytes(14).toString('hex');
  const script = fileURLToPath(new URL('./keys.lua', import.meta.url));
  const { stdout } = await promisify(execFile)('wrk', [
    ...['-t1', `-c${clients}`, `-d${seconds}s`, '--timeout', '30s', '-s', script],
    ...[app.url + path, '--', prefix, String(cycle), JSON.stringify(body)],
    ...[clients, stagger].map(String),
  ]);
  const { requests, microseconds, errors } = JSON.parse(stdout.slice(stdout.indexOf('{')));
  if (errors > 0) throw new Error(`${errors} requests to ${path} failed:\n${app.output}`);
  return { rate: requests / (microseconds / 1e6), requests };
}

/** Drives a route until it has had about this many requests, and says how many it had. */
export async function driveUntil(
  subject: Subject,
  path: string,
  total: number,
  body?: object,
): Promise<number> {
  let sent = 0;
  for (let rate = Infinity; sent < total;) {
    const seconds = Math.min(30, Math.ceil((total - sent) / rate) || 1);
    const run = await drive(subject, path, { seconds, body });
    sent += run.requests;
    rate = run.rate;
  }
  return sent;
}

/** Answers `count` keys once, and gives the load that replays them. */
export async function replaysOf(
  { app }: Subject,
  path: string,
  count = 2000,
): Promise<Omit<Load, 'seconds'>> {
  const prefix = randomBytes(14).toString('hex');
  for (let key = 0; key < count; key++)
    await app.post(path, { key: `${prefix}-${key}`, json: ORDER });
  return { prefix, cycle: count };
}
