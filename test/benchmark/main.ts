// npm run benchmark -- [scenario …] [options]. docs/performance.md says what each one measures.
import { cpus } from 'node:os';
import { Bench } from './bench.js';
import { heading } from './rounds.js';
import { consolePages } from './scenarios/console.js';
import { destinations } from './scenarios/destinations.js';
import { effects } from './scenarios/effects.js';
import { kill } from './scenarios/kill.js';
import { heap } from './scenarios/memory.js';
import { outbox } from './scenarios/outbox.js';
import { overload } from './scenarios/overload.js';
import { entries, size, sweeper } from './scenarios/scale.js';
import { statements } from './scenarios/statements.js';
import { targets } from './scenarios/targets.js';
import { chosen, settings } from './settings.js';
import { POOL_SIZE } from './shop.js';

const ON_EACH_DATABASE = { targets, console: consolePages };

const ON_POSTGRES = {
  effects,
  destinations,
  statements,
  kill,
  size,
  entries,
  sweeper,
  outbox,
  overload,
  heap,
};

async function run(title: string, scenario: (bench: Bench) => Promise<void>): Promise<void> {
  heading(title);
  const bench = new Bench();
  await scenario(bench).finally(() => bench.close());
}

const known = Object.keys({ ...ON_EACH_DATABASE, ...ON_POSTGRES });
const asked = chosen('scenario', settings.scenarios, [...known, 'all']);
const names = asked.includes('all') ? known : asked;

// Exiting, unlike dying of the signal, lets the servers be ended too.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const { rounds, seconds, databases } = settings;
console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.versions.node}`);
console.log(`A pool of ${POOL_SIZE}, ${rounds} rounds of ${seconds} s: median (least–greatest)`);
for (const name of names.length > 0 ? names : ['targets']) {
  if (name in ON_EACH_DATABASE) {
    for (const database of databases)
      await run(database, (bench) => ON_EACH_DATABASE[name](bench, database));
  } else {
    await run(name, ON_POSTGRES[name]);
  }
}
