import { Logger } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import type { ClaimSession, Dialect } from '../database/dialect.js';
import { IDLE_GRACE, StatementError, type CommitCondition } from '../database/session.js';
import type { Row, Sql } from '../database/sql.js';

/** While it holds a lock, the connection shows once a tick that it is still there. */
const TICK = 1000;
/** In ticks rather than in time, so that a blocked event loop is not taken for a silent server. */
const SILENT_TICKS = 5;
const UNUSED_TICKS = 30;
const MAX_BATCH = 256;
const UNLOCK_WITHIN = 2;

export interface ClaimRequest {
  /** The id of the record to read. */
  readonly id: string;
  readonly locks: readonly string[];
  /** How long its attempt may run. A frozen process keeps the locks for a little longer. */
  readonly timeout: number;
}

/** What a claim found, and the locks that it holds until `release`. */
export interface Claimed {
  /** Present if every lock was granted. */
  readonly condition?: CommitCondition;
  /** The record, as it stood after the locks were tried. */
  readonly row?: Row;
  /** The connection has gone, and its locks with it. */
  isLost: boolean;
  onLost?: () => void;
  /** Resolves once the server has freed the locks. It never rejects. */
  release(): Promise<void>;
  /** The same where nobody waits for it, so that it can share another claim's round trip. */
  releaseSoon(): void;
}

/** The server could not be reached. */
export class NotConnectedError extends Error {}

interface Pending<T> {
  resolve(value: T): void;
  reject(error: unknown): void;
}

interface WaitingClaim extends Pending<Claimed> {
  readonly request: ClaimRequest;
  /** Those of its locks that no other claim of this process has. */
  readonly tried: readonly string[];
}

/**
 * One connection beside the pool, which holds the locks of all of the process's attempts. Claims
 * and unlocks that arrive together share a round trip. Once it is lost, another takes its place.
 */
export class ClaimConnection {
  isClosed = false;
  private readonly startWork = AsyncResource.bind(() => {
    this.work().catch((error: Error) => this.lose(error));
  });
  /** An attempt commits only while this is held. */
  private readonly owner = randomBytes(16).toString('hex');
  private readonly timer = setInterval(() => this.tick(), TICK).unref();
  private readonly connecting: Promise<ClaimSession>;
  /** A session may take its own lock again, so the process keeps its claims apart by itself. */
  private readonly reserved = new Set<string>();
  /** With the timeout of each. */
  private readonly holders = new Map<Claimed, number>();
  private readonly claims: WaitingClaim[] = [];
  private readonly asides: (Pending<Row[]> & { statement: Sql })[] = [];
  /** Whoever waits for the server, so that a loss leaves nobody waiting. */
  private readonly pending = new Set<Pending<never>>();
  private unlocks: string[] = [];
  private unlocked?: Pending<void> & { promise: Promise<void> };
  private holdsOwner = false;
  /** A batch must go even if nobody waits for it: as a heartbeat, or for unlocks. */
  private isBatchDue = false;
  private unlockTimer?: NodeJS.Timeout;
  private isWorking = false;
  private quietTicks = 0;

  constructor(
    dialect: Dialect,
    private readonly selectRecords: (ids: string[]) => Sql,
  ) {
    this.connecting = dialect.connectForClaims(() => this.lose(new Error('It was closed.')));
    this.connecting.catch((error: Error) => this.lose(new NotConnectedError(error.message)));
  }

  claim(request: ClaimRequest): Promise<Claimed> {
    const taken = request.locks.findIndex((lock) => this.reserved.has(lock));
    const tried = taken < 0 ? request.locks : request.locks.slice(0, taken);
    for (const lock of tried) this.reserved.add(lock);
    return this.enqueue((pending) => this.claims.push({ ...pending, request, tried }));
  }

  /** Sends a quick statement that must not wait for the pool. */
  sendAside(statement: Sql): Promise<Row[]> {
    return this.enqueue((pending) => this.asides.push({ ...pending, statement }));
  }

  /** Closes it once the server has freed its locks. */
  async drain(): Promise<void> {
    if (this.isClosed) return;
    await this.nextUnlock();
    if (!this.isClosed) await this.close(new NotConnectedError('The app is shutting down.'));
  }

  private async close(cause: Error): Promise<void> {
    this.isClosed = true;
    clearInterval(this.timer);
    for (const holder of this.holders.keys()) {
      holder.isLost = true;
      holder.onLost?.();
    }
    this.holders.clear();
    for (const waiter of this.pending) waiter.reject(cause);
    await this.connecting.then((session) => session.close()).catch(() => undefined);
  }

  private enqueue<T>(add: (pending: Pending<T>) => unknown): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const pending: Pending<T> = {
        resolve: (value) => void (this.pending.delete(pending), resolve(value)),
        reject: (error: Error) => void (this.pending.delete(pending), reject(error)),
      };
      this.pending.add(pending);
      add(pending);
      this.wake();
    });
  }

  private readonly sendSoon = (): void => {
    this.isBatchDue = true;
    this.wake();
  };

  private wake(): void {
    if (this.isWorking) return;
    this.isWorking = true;
    this.quietTicks = 0;
    setImmediate(this.startWork);
  }

  private async work(): Promise<void> {
    const session = await this.connecting;
    while (!this.isClosed) {
      const aside = this.asides.shift();
      if (aside) {
        await session.send(aside.statement).then(aside.resolve, (error: unknown) => {
          aside.reject(error);
          return this.holdsOwner ? session.recover() : undefined;
        });
      } else if (this.claims.length > 0 || this.unlocked || this.isBatchDue) {
        await this.sendBatch(session);
        // Lets those who were answered go on, and others arrive for the next batch.
        await new Promise(setImmediate);
      } else break;
      this.quietTicks = 0;
    }
    this.isWorking = false;
  }

  private async sendBatch(session: ClaimSession): Promise<void> {
    const claims = this.claims.splice(0, MAX_BATCH);
    const { unlocks, unlocked } = this;
    this.unlocks = [];
    this.unlocked = undefined;
    this.isBatchDue = false;
    clearTimeout(this.unlockTimer);
    this.unlockTimer = undefined;

    if (claims.length > 0 || this.holders.size > 0) {
      await this.exchange(session, claims, unlocks);
    } else if (this.holdsOwner) {
      this.holdsOwner = false;
      await session.unlockAll();
    }
    unlocked?.resolve();
  }

  private async exchange(
    session: ClaimSession,
    claims: WaitingClaim[],
    unlocks: string[],
  ): Promise<void> {
    const lockers = claims.filter(({ tried }) => tried.length > 0);
    const locks = lockers.map(({ tried }) => tried);
    const ids = [...new Set(claims.map(({ request }) => request.id))];
    const timeouts = [...this.holders.values(), ...claims.map(({ request }) => request.timeout)];
    const idleTimeout = Math.max(TICK, ...timeouts) + IDLE_GRACE;
    const read = ids.length > 0 ? this.selectRecords(ids) : undefined;
    const batch = {
      unlocks,
      claims: this.holdsOwner ? locks : [...locks, [this.owner]],
      idleTimeout,
    };
    this.holdsOwner = true;

    try {
      const { granted, rows, node } = await session.exchange({ ...batch, read });
      if (this.isClosed) return;
      const records = new Map(rows.map((row) => [row.id, row]));
      let position = 0;
      for (const claim of claims) {
        const count = claim.tried.length > 0 ? (granted[position++] ?? 0) : 0;
        claim.resolve(this.grant(claim, count, records.get(claim.request.id), node));
      }
    } catch (error) {
      // A table that is missing or locked must not cost the running attempts their keys.
      const isRejected = error instanceof StatementError && error.kind === 'rejected';
      if (!isRejected || claims.length === 0 || this.holders.size === 0) throw error;
      await session.recover();
      await session.exchange({ unlocks: [...unlocks, ...locks.flat()], claims: [], idleTimeout });
      for (const lock of locks.flat()) this.reserved.delete(lock);
      for (const claim of claims) claim.reject(error);
    }
  }

  private grant(
    { request, tried }: WaitingClaim,
    count: number,
    row?: Row,
    node?: string,
  ): Claimed {
    const locks = tried.slice(0, count);
    for (const lock of tried.slice(count)) this.reserved.delete(lock);
    const isWhole = count > 0 && count === request.locks.length;
    const letGo = (): boolean => {
      if (!this.holders.delete(claimed)) return false;
      // An unlock is sent ahead of any later claim, so the key can be reserved again at once.
      for (const lock of locks) this.reserved.delete(lock);
      this.unlocks.push(...locks);
      return true;
    };
    const claimed: Claimed = {
      condition: isWhole ? { owner: this.owner, locks, node } : undefined,
      row,
      isLost: false,
      release: () => (letGo() ? this.nextUnlock() : Promise.resolve()),
      releaseSoon: () => {
        if (letGo()) this.unlockTimer ??= setTimeout(this.sendSoon, UNLOCK_WITHIN);
      },
    };
    if (count > 0) this.holders.set(claimed, request.timeout);
    else if (this.holders.size === 0) void this.nextUnlock();
    return claimed;
  }

  private nextUnlock(): Promise<void> {
    if (this.unlocked) return this.unlocked.promise;
    let waiter!: Pending<void>;
    // A lost connection has freed its locks too.
    const promise = this.enqueue<void>((pending) => (waiter = pending)).catch(() => undefined);
    this.unlocked = { ...waiter, promise };
    return promise;
  }

  private tick(): void {
    this.quietTicks++;
    if (this.isWorking) {
      if (this.quietTicks > SILENT_TICKS) this.lose(new NotConnectedError('It gave no answer.'));
    } else if (this.holdsOwner) {
      this.sendSoon();
    } else if (this.quietTicks > UNUSED_TICKS) {
      this.lose(new Error('It was not used.'));
    }
  }

  private lose(cause: Error): void {
    if (this.isClosed) return;
    if (this.holders.size > 0 || this.pending.size > 0) {
      new Logger('Idempotency').error(
        `The connection that claims keys failed, with ${this.holders.size} of them held: ${cause.message}`,
      );
    }
    void this.close(cause);
  }
}
