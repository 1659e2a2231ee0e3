import type { DatabaseAddress } from '../support/database.js';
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
  fleet: Fleet;
  clients: Clients;
}

export interface Scene extends Setting {
  /** The process that the fault strikes. */
  victim: Instance;
  /** Another process of this version. */
  witness: Instance;
  /** Another process, of the released version if the fleet has one. */
  other: Instance;
  random: Seeded;
}

export type Faults = Record<string, (scene: Scene) => Promise<void>>;

export function drawScene(setting: Setting, random: Seeded): Scene {
  const [victim, witness] = random.shuffle(setting.fleet.current);
  return { ...setting, victim, witness, other: setting.fleet.released[0] ?? witness, random };
}
