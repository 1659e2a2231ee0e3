import type { DatabaseAddress } from '../support/database.js';
import type { PgBouncer } from '../support/pgbouncer.js';
import type { DatabaseServer } from '../support/servers/database-servers.js';
import type { Clients } from './clients.js';
import type { Fleet } from './fleet.js';
import type { Instance } from './instance.js';
import type { Seeded } from './seeded.js';

/** What is the same for every fault of a run. */
export interface Setting {
  server: DatabaseServer;
  /** Its own address, past any pooler. */
  database: DatabaseAddress;
  bouncer?: PgBouncer;
  fleet: Fleet;
  clients: Clients;
  /** When the database was killed, in epoch milliseconds. */
  crashes: number[];
}

export interface Scene extends Setting {
  /** The process that the fault strikes. */
  victim: Instance;
  /** Another process. */
  witness: Instance;
  random: Seeded;
  /** Takes a check that may have to wait out a lease, so that the next fault need not. */
  later: (check: Promise<unknown>) => void;
}

export type Faults = Record<string, (scene: Scene) => Promise<void>>;

export function drawScene(setting: Setting, random: Seeded, later: Scene['later']): Scene {
  const [victim, witness] = random.shuffle(setting.fleet.instances);
  return { ...setting, victim, witness, random, later };
}
