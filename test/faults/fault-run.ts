import { createDatabase } from '../support/database.js';
import { PgBouncer } from '../support/pgbouncer.js';
import { type ServerName, startServer } from '../support/servers/database-servers.js';
import { audit } from './audit.js';
import type { Violation } from './checker.js';
import { Clients } from './clients.js';
import { FAULTS } from './faults.js';
import { Fleet } from './fleet.js';
import type { Delivery } from './history.js';
import { killAfterTheWrites, RANDOM_KILL } from './kill-faults.js';
import { LAPSES } from './lapse-faults.js';
import { POOLER_FAULTS } from './lease-faults.js';
import { SERVER_CONNECTIONS } from './payments.js';
import { drawScene, type Setting } from './scene.js';
import { Seeded } from './seeded.js';
import { untilStaged } from './staged.js';

export interface Plan {
  database: ServerName;
  seed: string;
  /** The run ends when the traffic has settled this many. */
  keys: number;
  /** How often each fault comes. */
  rounds: number;
  /** How many kills each round has at random moments. */
  randomKills: number;
  clients: number;
  /** Whether the apps reach PostgreSQL through PgBouncer. */
  pgbouncer?: boolean;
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

/** Longer than a lease, so that a late attempt meets its rival and not its own timeout. */
const TIMEOUT = 40_000;

const CONTROL = 'kill -9 after the writes';

/** In the seed's order. A round ends with the lapses, which wait out the leases of its kills too. */
function schedule({ seed, rounds, randomKills, pgbouncer, only, split }: Plan): string[] {
  if (split) return [CONTROL];
  const isStaged = (name: string) =>
    name !== RANDOM_KILL && !LAPSES[name] && (pgbouncer || !POOLER_FAULTS[name]);
  const quick = [...Object.keys(FAULTS).filter(isStaged), ...Array(randomKills).fill(RANDOM_KILL)];
  const round = (n: number) => [
    ...new Seeded(seed, 'round', n).shuffle(quick),
    ...Object.keys(LAPSES),
  ];
  return Array.from({ length: rounds }, (_, n) => round(n))
    .flat()
    .filter((name) => only?.test(name) ?? true);
}

export async function runFaults(plan: Plan): Promise<Result> {
  const args = plan.database === 'postgres' ? ['--deadlock_timeout=50ms'] : [];
  const server = await startServer(plan.database, { durable: true, args });
  const fleet = new Fleet(plan.split ? 1 : 3);
  const bouncer = plan.pgbouncer ? new PgBouncer() : undefined;
  const clients = new Clients(fleet, plan.seed);
  try {
    const database = await createDatabase(plan.database, server.url);
    await bouncer?.serve(database, SERVER_CONNECTIONS);
    await fleet.start([bouncer ?? database], { split: plan.split, timeout: TIMEOUT });
    clients.start(plan.clients);

    const faults = schedule(plan);
    const setting = { server, database, bouncer, fleet, clients, crashes: [] };
    const violations = await inflict(faults, plan, setting);
    plan.progress?.('checking');
    violations.push(...(await audit(fleet, clients, database, setting.crashes)));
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
  const checks: Promise<unknown>[] = [];
  const share = keys / (faults.length + 1);
  for (const [index, name] of faults.entries()) {
    // The traffic may run well ahead, or it would idle through each fault that takes seconds.
    clients.quota = Math.min(keys, share * (index + 1) + keys / 10);
    await clients.reach(share * (index + 1));
    progress?.(`${clients.settled} keys, fault ${index + 1} of ${faults.length}: ${name}`);
    const note = (error: Error) => {
      progress?.(`violated, "${name}": ${error.message}`);
      violations.push({ rule: name, detail: error.message });
    };
    const later = (check: Promise<unknown>) => void checks.push(check.catch(note));
    const scene = drawScene(setting, new Seeded(seed, 'fault', index), later);
    const fault = name === CONTROL ? killAfterTheWrites : FAULTS[name];
    await untilStaged(
      () => fault(scene),
      (why) => progress?.(`staging it again: ${why}`),
    ).catch(note);
  }
  clients.quota = keys;
  await Promise.all([clients.reach(keys), ...checks]);
  return violations;
}
