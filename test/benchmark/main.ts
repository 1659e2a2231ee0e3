// npm run benchmark [scenario …]. docs/performance.md says what each one measures.
import { cpus } from 'node:os';
import { Bench } from './bench.js';
import { ROUNDS, SECONDS } from './rounds.js';
import { kill } from './scenarios/kill.js';
import { heap } from './scenarios/memory.js';
import { outbox } from './scenarios/outbox.js';
import { overload } from './scenarios/overload.js';
import { entries, records, size, sweeper } from './scenarios/scale.js';
import { statements } from './scenarios/statements.js';
import { targets, waitingOnMySql } from './scenarios/targets.js';
import { overhead } from './scenarios/throughput.js';
import { POOL_SIZE } from './subject.js';

const scenarios: Record<string, (bench: Bench) => Promise<void>> = {
  targets: (bench) => targets(bench, { durable: true }),
  volatile: (bench) => targets(bench, { durable: false }),
  statements,
  kill,
  postgres: (bench) => overhead(bench, 'postgres'),
  mysql: (bench) => overhead(bench, 'mysql'),
  'mysql-waiting': waitingOnMySql,
  sqlite: (bench) => overhead(bench, 'better-sqlite3'),
  size,
  records,
  entries,
  sweeper,
  outbox,
  overload,
  heap,
};

const asked = process.argv.slice(2);
const names = asked.length === 0 ? ['targets', 'statements', 'kill'] : asked;
const unknown = names.find((name) => name !== 'all' && !(name in scenarios));
if (unknown) {
  throw new Error(
    `There is no scenario "${unknown}". Name "all", or some of: ${Object.keys(scenarios).join(', ')}.`,
  );
}

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`);
console.log(`A pool of ${POOL_SIZE}, ${ROUNDS} rounds of ${SECONDS} s: median (least–greatest)`);
for (const name of names.includes('all') ? Object.keys(scenarios) : names) {
  console.log(`\n| ${name} | |\n| --- | --- |`);
  const bench = new Bench();
  await scenarios[name](bench).finally(() => bench.close());
}
