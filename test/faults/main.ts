// npm run test:faults. docs/performance.md describes the run and its options.
import { mkdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { notFound, skipsAreFailures } from '../support/programs.js';
import {
  findServer,
  type ServerName,
  serverPrograms,
} from '../support/servers/database-servers.js';
import { serverDatabases } from '../support/targets.js';
import { groupBy } from './checker.js';
import { type Plan, type Result, runFaults } from './fault-run.js';
import { FAULTS } from './faults.js';
import { outcomeOf } from './history.js';

const SHORT = { keys: 200, rounds: 1, randomKills: 0, clients: 6 };
const LONG = { keys: 100_000, rounds: 4, randomKills: 5, clients: 48 };
const HISTORIES = '.build/faults';

const { values: options } = parseArgs({
  options: {
    long: { type: 'boolean' },
    verbose: { type: 'boolean' },
    direct: { type: 'boolean' },
    only: { type: 'string' },
    seed: { type: 'string', default: '1' },
    keys: { type: 'string' },
    rounds: { type: 'string' },
  },
});

function size(name: 'keys' | 'rounds'): number {
  const value = Number(options[name] ?? (options.long ? LONG : SHORT)[name]);
  if (Number.isInteger(value) && value > 0) return value;
  throw new Error(`--${name} must be a positive whole number.`);
}

function tally(labels: string[]): string[] {
  return [...groupBy(labels, String)].map(([label, all]) => `${label}: ${all.length}`).sort();
}

function report(
  title: string,
  { history, faults, counts, violations }: Result,
  seconds: number,
): void {
  const keys = new Set(history.map(({ instruction }) => instruction.key)).size;
  const kills = faults.filter((name) => name.startsWith('kill -9')).length;
  const file = `${HISTORIES}/${title.replaceAll(/\W+/g, '-')}.jsonl`;
  mkdirSync(HISTORIES, { recursive: true });
  writeFileSync(file, history.map((delivery) => `${JSON.stringify(delivery)}\n`).join(''));

  const lines = [
    `${title}: ${keys} keys, ${history.length} deliveries, ${faults.length} faults of which ` +
      `${kills} kills, ${violations.length} violations, ${seconds.toFixed(0)} s`,
    `${counts.charges} charges, ${counts.statuses} statuses, ${counts.dismissals} dismissals`,
    ...tally(history.map(outcomeOf)),
    ...(options.long ? tally(faults) : []),
    ...[...groupBy(violations, ({ rule }) => rule)].map(
      ([rule, all]) => `violated ${all.length} times, "${rule}": ${all[0].detail.slice(0, 2000)}`,
    ),
    `history: ${file}`,
  ];
  console.log(lines.join('\n  '));
}

async function run(title: string, plan: Omit<Plan, 'seed'>): Promise<Result> {
  const started = performance.now();
  const seconds = () => (performance.now() - started) / 1000;
  const progress = (line: string) => console.error(`${title}, ${seconds().toFixed(1)} s, ${line}`);
  const verbose = options.verbose || options.long;
  const result = await runFaults({ ...plan, seed: options.seed, ...(verbose && { progress }) });
  report(`${title}, seed ${options.seed}`, result, seconds());
  return result;
}

// Exiting, unlike dying of the signal, lets the servers be ended too.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

// By default, one server of each family.
const wanted = serverDatabases.filter((name) => process.env.TEST_DATABASES || name !== 'mariadb');
const databases = wanted.filter((name) => {
  if (findServer(name)) return true;
  if (skipsAreFailures) throw new Error(`${notFound(serverPrograms[name])}.`);
  console.log(`Skipped ${name}: ${notFound(serverPrograms[name])}.`);
  return false;
});
if (databases.length === 0) throw new Error('The run needs PostgreSQL, MariaDB or MySQL.');

const only = options.only === undefined ? undefined : new RegExp(options.only);
if (only && !Object.keys(FAULTS).some((name) => only.test(name))) {
  throw new Error(`--only matches none of the faults: ${Object.keys(FAULTS).join('; ')}.`);
}

const sizes = { ...(options.long ? LONG : SHORT), keys: size('keys'), rounds: size('rounds') };

async function keepsPromises(database: ServerName): Promise<boolean> {
  const pgbouncer = database === 'postgres' && !options.direct;
  const title = pgbouncer ? 'postgres through PgBouncer' : database;
  const { violations } = await run(title, { ...sizes, database, pgbouncer, only });
  return violations.length === 0;
}

/** The control commits its writes apart from its records, so the checker must reject it. */
async function catchesControl(): Promise<boolean> {
  const plan = { ...SHORT, keys: 20, clients: 1, database: databases[0], split: true };
  const { violations } = await run('the control, which must break the rules', plan);
  return violations.some(({ rule }) => rule === 'one effect for each key');
}

const runs = [
  ...databases.map((name) => () => keepsPromises(name)),
  ...(only ? [] : [catchesControl]),
];
const results: boolean[] = [];
// A short run mostly waits for leases, so several fit side by side. A long one needs the machine.
if (options.long) for (const start of runs) results.push(await start());
else results.push(...(await Promise.all(runs.map((start) => start()))));

const passed = results.every(Boolean);
console.log(passed ? 'Passed.' : 'FAILED.');
process.exit(passed ? 0 : 1);
