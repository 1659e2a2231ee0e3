import { createDatabase } from '../support/database.js';
import { PgBouncer } from '../support/pgbouncer.js';
import { type ServerName, startServer } from '../support/servers/database-servers.js';
import { audit } from './audit.js';
import type { Violation } from './checker.js';
import { Clients } from './clients.js';
import { FAULTS, KILLS } from './faults.js';
import { Fleet } from './fleet.js';
import type { Delivery } from './history.js';
import { SERVER_CONNECTIONS } from './payments.js';
import { drawScene, type Setting } from './scene.js';
import { Seeded } from './seeded.js';
import { untilStaged } from './staged.js';

export interface Plan {
  database: ServerName;
  seed: string;
  /** The run ends when it has had at least this many of both. */
  keys: number;
  kills: number;
  clients: number;
  /** Whether the apps reach PostgreSQL through PgBouncer. */
  pgbouncer?: boolean;
  /** Whether a process of the released version runs beside the others. */
  released?: boolean;
  /** Only the faults whose names match. */
  only?: RegExp;
  /** The control: an app whose writes commit apart from its records. */
  split?: boolean;
  progress?: (line: string) => void;
}

export interface Result {
  history: Delivery[];
  faults: string[];
  /** How many charges the provider made, statuses were given, and operations were dismissed. */
  counts: Record<'charges' | 'statuses' | 'dismissals', number>;
  violations: Violation[];
}

/** Every fault comes once in each round, in the seed's order. A long run has more kills to a round. */
function schedule({ seed, kills, only, split }: Plan): string[] {
  if (split) return ['kill -9 after the writes'];
  const rounds = Math.ceil(kills / 20);
  const random = Math.ceil(kills / rounds) - Object.keys(KILLS).length;
  const round = [...Object.keys(FAULTS), ...Array(Math.max(0, random)).fill('kill -9 at random')];
  return Array.from({ length: rounds }, (_, n) => new Seeded(seed, 'round', n).shuffle(round))
    .flat()
    .filter((name) => only?.test(name) ?? true);
}

export async function runFaults(plan: Plan): Promise<Result> {
  const args = plan.database === 'postgres' ? ['--deadlock_timeout=50ms'] : [];
  const server = await startServer(plan.database, { durable: true, args });
  const fleet = new Fleet({ current: plan.split ? 1 : 3, released: plan.released ? 1 : 0 });
  const bouncer = plan.pgbouncer ? new PgBouncer() : undefined;
  const clients = new Clients(fleet, plan.seed);
  try {
    const database = await createDatabase(plan.database, server.url);
    await bouncer?.serve(database, SERVER_CONNECTIONS);
    await fleet.start([bouncer ?? database], { split: plan.split });
    clients.start(plan.clients);

    const faults = schedule(plan);
    const violations = await inflict(faults, plan, { server, database, fleet, clients });
    plan.progress?.('checking');
    violations.push(...(await audit(fleet, clients, database)));
    const counts = {
      charges: fleet.provider.charges.length,
      statuses: clients.staff.inquiries.length,
      dismissals: clients.staff.dismissed.size,
    };
    return { history: clients.history, faults, counts, violations };
  } finally {
    clients.abandon();
    await fleet.stop();
    await bouncer?.stop();
    await server.stop();
  }
}

/** Spreads the faults evenly over the keys. */
async function inflict(
  faults: string[],
  { seed, keys, progress }: Plan,
  setting: Setting,
): Promise<Violation[]> {
  const { clients } = setting;
  const violations: Violation[] = [];
  const share = keys / (faults.length + 1);
  for (const [index, name] of faults.entries()) {
    // A long run's traffic goes further ahead, or it would idle through each fault that takes seconds.
    clients.quota =
      share * (index + 1) + Math.max(2 * share, Math.min(keys / 50, keys - share * index));
    await clients.reach(share * (index + 1));
    progress?.(`${clients.settled} keys, fault ${index + 1} of ${faults.length}: ${name}`);
    const scene = drawScene(setting, new Seeded(seed, 'fault', index));
    await untilStaged(
      () => FAULTS[name](scene),
      (why) => progress?.(`staging it again: ${why}`),
    ).catch((error) => {
      progress?.(`violated: ${error.message}`);
      violations.push({ rule: name, detail: error.message });
    });
  }
  await clients.reach(keys);
  return violations;
}
