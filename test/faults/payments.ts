// What the fixture and its clients agree on.

export const TIMEOUT = 3000;
export const LEASE = 10_000;
/** How soon the key of a process that is dead or frozen must run elsewhere. */
export const FREE_WITHIN = 15_000;
export const POOL_SIZE = 8;
export const MAX_RUNNING = 40;
/** PgBouncer's. Far fewer than the fleet's connections, so that each changes hands all the time. */
export const SERVER_CONNECTIONS = 16;
/** The window of the `brief` route, whose few keys are used again and again. */
export const BRIEF_WINDOW = 150;

/** Traffic moves money between the first of them. The last four are kept for staged conflicts. */
export const WALLETS = 52;

export const SEQUENCES = 16;

/** What the provider books for the nth update that a sequence has committed. */
export const updateOf = (sequence: number, position: number) => `update-${sequence}-${position}`;

export const LEVELS = ['read-uncommitted', 'read-committed', 'repeatable-read', 'serializable'];

export interface Instruction {
  key: string;
  /**
   * `default`, `brief`, `ledger` or one of `LEVELS`; or a route that calls the provider, which knows
   * a repeated call from `external` and not one from `external-once`; or `effects`, which charges
   * by an effect. `every-route` has no decorator. `hasty` and `external-hasty` have a short timeout.
   */
  route: string;
  /** The business id, on a route with a ledger. */
  order?: string;
  amount: number;
  /** Reads one wallet, then debits a second and credits a third. */
  transfer?: { reads: number; from: number; to: number };
  /** On the route `updates`: the sequence in which it enqueues the next update. */
  sequence?: number;
  /** On the route `mails`: how many it enqueues. */
  mails?: number;
  /** The handler writes, and then throws a 402. */
  declined?: boolean;
  /** The handler calls the provider after its write, with no key and no `ledger.external`. */
  calls?: boolean;
  /** The handler catches a database error and reports a success all the same. */
  swallows?: boolean;
}

export function isExternal({ route }: Instruction): boolean {
  return route.startsWith('external');
}

/** Whether its writes commit one by one, as they would without the module. */
export function hasNoTransaction({ route }: Instruction): boolean {
  return route === 'every-route';
}

/** Whether it does something that no rollback undoes, and that therefore spends its key. */
export function spendsKey(instruction: Instruction): boolean {
  return hasNoTransaction(instruction) || Boolean(instruction.calls);
}

export function operationOf(instruction: Instruction): string {
  return hasNoTransaction(instruction) ? 'POST /payments/every-route' : instruction.route;
}

export interface ChargeRequest {
  instruction: string;
  /** Where there is one, the provider charges once for it. */
  key?: string;
  /** The provider refuses it after this time. A frozen worker could otherwise send after a lookup. */
  deadline?: number;
}

/** What differs between the deliveries of one instruction. It travels outside the fingerprint. */
export interface Behaviour {
  /** The handler writes, and then throws an unexpected error. */
  fails?: boolean;
  /** Seconds that one of the handler's statements takes. */
  stalls?: number;
}

export type Checkpoint = 'entered' | 'charged' | 'read' | 'debited' | 'written' | 'returned';

export interface FixtureInput {
  /** Milliseconds by which the process's clock is wrong. */
  skew?: number;
  synchronize?: boolean;
  /** Commits the handler's writes apart from the record, as a store beside the database does. */
  split?: boolean;
  timeout?: number;
  /** The provider's URL. */
  provider?: string;
  /** The file in which handlers note that they have begun. */
  journal?: string;
}
