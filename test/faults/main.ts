// npm run test:faults. docs/performance.md describes the run and its options.
import { mkdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { notFound, skipsAreFailures } from '../support/programs.js';
import { findServer, serverPrograms } from '../support/servers/database-servers.js';
import { serverDatabases } from '../support/targets.js';
import { groupBy } from './checker.js';
import { type Plan, type Result, runFaults } from './fault-run.js';
import { FAULTS } from './faults.js';
import { outcomeOf } from './history.js';

const SHORT = { keys: 500, kills: 10, clients: 8 };
const LONG = { keys: 100_000, kills: 200, clients: 24 };
const HISTORIES = '.build/faults';

const { values: options } = parseArgs({
  options: {
    long: { type: 'boolean' },
    verbose: { type: 'boolean' },
    pgbouncer: { type: 'boolean' },
    released: { type: 'boolean' },
    only: { type: 'string' },
    seed: { type: 'string', default: '1' },
    keys: { type: 'string' },
    kills: { type: 'string' },
  },
});

function size(name: 'keys' | 'kills'): number {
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
  const progress = (line: string) => console.error(`${seconds().toFixed(1)} s, ${line}`);
  const verbose = options.verbose || options.long;
  const result = await runFaults({ ...plan, seed: options.seed, ...(verbose && { progress }) });
  report(`${title}, seed ${options.seed}`, result, seconds());
  return result;
}

// Exiting, unlike dying of the signal, lets the servers be ended too.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const databases = serverDatabases.filter((name) => {
  if (options.pgbouncer && name !== 'postgres') return false;
  if (findServer(name)) return true;
  if (skipsAreFailures) throw new Error(`${notFound(serverPrograms[name])}.`);
  console.log(`Skipped ${name}: ${notFound(serverPrograms[name])}.`);
  return false;
});
if (databases.length === 0) {
  throw new Error(`The run needs PostgreSQL${options.pgbouncer ? '' : ', MariaDB or MySQL'}.`);
}

const { pgbouncer, released } = options;
const only = options.only === undefined ? undefined : new RegExp(options.only);
if (only && !Object.keys(FAULTS).some((name) => only.test(name))) {
  throw new Error(`--only matches none of the faults: ${Object.keys(FAULTS).join('; ')}.`);
}

const sizes = { ...(options.long ? LONG : SHORT), keys: size('keys'), kills: size('kills') };
const plan = { ...sizes, pgbouncer, released, only };
let passed = true;
for (const database of databases) {
  const title = [database, pgbouncer && 'through PgBouncer', released && 'beside the release'];
  const { violations } = await run(title.filter(Boolean).join(' '), { ...plan, database });
  passed &&= violations.length === 0;
}

console.log('The control records outside the transaction, so the checker must reject it.');
const control = await run('control', { ...SHORT, keys: 50, database: databases[0], split: true });
passed &&= control.violations.some(({ rule }) => rule === 'one effect for each key');

console.log(passed ? 'Passed.' : 'FAILED.');
process.exit(passed ? 0 : 1);
