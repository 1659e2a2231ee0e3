import type { QueryRunner } from 'typeorm';
import { Semaphore } from '../dialects/semaphore.js';
import type { AppStatement, Write } from '../dialects/session.js';
import { isSelect } from '../dialects/statement-text.js';
import type { IsolationLevel } from '../idempotency.options.js';
import type { OutdatedReads } from './outdated-reads.js';
import type { TrackedRequest } from './tracked-request.js';

/** How long a transaction may sit idle before those who wait for it are let in. */
const STALLED_AFTER = 1000;

/** The port through which other work takes part in a commit, or learns how a scope's writes end. */
export interface CommitParticipant {
  beforeCommit?(): Promise<void>;
  /** Statements that travel with the commit. It is asked after every `beforeCommit`. */
  writes?(): Write[];
  afterCommit?(): unknown;
  afterRollback?(): unknown;
  /** The database did not confirm the commit. */
  afterUnknown?(): unknown;
}

export interface Savepoint {
  release(): Promise<void>;
  rollBack(): Promise<void>;
}

/** An attempt's key, which is spent by whatever a rollback cannot undo. */
export interface Spendable {
  /** Call it before such a write commits on `runner`. It resolves once a durable mark says so. */
  spend(runner?: QueryRunner): Promise<void>;
  /** Takes one `spend` back, whose write is known not to have happened. */
  withdraw(): void;
}

export interface Statement extends AppStatement {
  /** A query builder made it, so it does not rely on what its connection has run before. */
  readonly isBuilt: boolean;
  /** Its runner is in no transaction of its own. */
  readonly isBare: boolean;
  /** Whose write it is. */
  readonly writer: object;
}

/** An attempt's connection, as the work that joins it sees it. */
export interface OwnConnection {
  readonly isWanted: boolean;
  readonly settings?: { isInPlace(writer: object): boolean };
  putSettingsInPlace(writer: object): Promise<void>;
  assertAnotherExists(): void;
  noteOutsideUse(isUsing: () => boolean): void;
}

/** What only an attempt has. */
export interface AttemptDetails {
  readonly hasCommitted: boolean;
  /** Stays true after a rollback. */
  readonly hasWritten: boolean;
  readonly writeCount: number;
  /** When both it and its handler had ended, by `performance.now()`. */
  readonly endedAt: number;
  readonly connection: OwnConnection;
  readonly outdatedReads: OutdatedReads;
  readonly level: IsolationLevel;
  readonly key: Spendable;
  readonly request: TrackedRequest;
  markHandlerEntry(): void;
  /** Its handler sends an HTTP request that a retry would send again. Gives its mark, if any. */
  noteOutgoingCall(): Promise<Error | undefined> | undefined;
}

/** What a tree of scopes runs on: an attempt's transaction, or SQLite's shared connection. */
export interface TransactionOwner extends Partial<AttemptDetails> {
  readonly isAttempt: boolean;
  /** Whether the app's work joins it without being asked to. */
  readonly isAmbient: boolean;
  readonly isUndone: boolean;
  /** The driver's own connection. */
  connect(): Promise<unknown>;
  /** Throws once the owner's writes are undone. */
  assertUsable(): void;
  /** Runs a read that needs no transaction. `undefined` if the statement must join. */
  readOutside?(scope: Scope, statement: Statement): Promise<unknown> | undefined;
  /** The caller holds the turn of the innermost open scope, which is at `depth`. */
  sendStatement(statement: Statement, depth: number): Promise<unknown>;
  savepoint(depth: number, isolation?: IsolationLevel): Promise<Savepoint>;
  /** Makes sure that the owner never commits. */
  markRollbackOnly(reason: string): void;
  /** Runs a callback that nobody waits for, outside the transaction, and logs its failure. */
  notify(callback: () => unknown): void;
}

export async function plainSavepoint(
  depth: number,
  sendCommand: (command: string) => Promise<unknown>,
): Promise<Savepoint> {
  const send = async (command: string): Promise<void> => {
    await sendCommand(`${command} idempotency_${depth}`);
  };
  await send('SAVEPOINT');
  return {
    release: () => send('RELEASE SAVEPOINT'),
    rollBack: () => send('ROLLBACK TO SAVEPOINT').then(() => send('RELEASE SAVEPOINT')),
  };
}

/**
 * One level of transaction on a connection. A statement takes its scope's turn for as long as it
 * runs, and a savepoint for as long as it is open, so no rollback reaches a neighbour's writes.
 */
export class Scope {
  readonly participants: CommitParticipant[] = [];
  /** Those whose writes a rollback of this scope would undo. */
  readonly writers = new Set<object>();
  /** The runner that opened it by hand, with no callback to say which statements belong inside. */
  opener?: object;
  /** The open savepoint that holds this scope's turn. */
  inner?: Scope;
  open = false;
  private isRolledBack = false;
  private idleSince = performance.now();
  private letsOthersIn = false;

  constructor(
    public owner: TransactionOwner,
    public parent?: Scope,
    readonly turn = new Semaphore(),
  ) {}

  get depth(): number {
    return this.parent ? this.parent.depth + 1 : 0;
  }

  /** Whether it is, or lies in, the callback of a `transaction()` whose writes were rolled back. */
  get hasLostWrites(): boolean {
    const isLost = this.isRolledBack && !this.opener && this.writers.size > 0;
    return this.parent?.owner === this.owner && (isLost || this.parent.hasLostWrites);
  }

  /** This scope or the closest around it that is open. Throws if the way leads past undone writes. */
  nearestOpen(): Scope | undefined {
    this.owner.assertUsable();
    return this.open ? this : this.parent?.nearestOpen();
  }

  /** On SQLite, the scope of the shared connection. */
  outsideAttempt(): Scope | undefined {
    return this.owner.isAttempt ? this.parent?.outsideAttempt() : this;
  }

  isWithin(other: Scope): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }

  /** Takes the turn of the nearest scope that is still open by then. The caller releases it. */
  async takeTurn(): Promise<Scope | undefined> {
    const scope = this.nearestOpen();
    if (!scope || scope.turn.tryAcquire()) return scope;
    const stalled = await scope.waitForTurn();
    if (stalled) return stalled.takeTurn();
    if (scope.open) return scope;
    scope.turn.release();
    return scope.takeTurn();
  }

  /** Waits for the turn, and runs the statement. For a scope that cannot end meanwhile. */
  async send(statement: Statement): Promise<unknown> {
    const scope = (await this.takeTurn()) as Scope;
    try {
      return await scope.execute(statement);
    } finally {
      scope.turn.release();
    }
  }

  /** The caller holds the turn. */
  async execute(statement: Statement): Promise<unknown> {
    this.idleSince = Infinity;
    try {
      const result = await this.owner.sendStatement(statement, this.depth);
      if (!isSelect(statement.text)) this.noteWrite(statement.writer);
      return result;
    } finally {
      this.touch();
    }
  }

  noteWrite(writer: object): void {
    // An outermost scope has no rollback of its own, and SQLite's lives as long as the app.
    if (this.parent) this.writers.add(writer);
  }

  /** Notes that the scope's owner is still at work. */
  touch(): void {
    this.idleSince = performance.now();
  }

  /** Tells the participants how the scope's writes ended, and forgets them. */
  notifyParticipants(event: 'afterCommit' | 'afterRollback' | 'afterUnknown'): void {
    this.isRolledBack = event === 'afterRollback';
    for (const participant of this.participants.splice(0)) {
      if (participant[event]) this.owner.notify(() => participant[event]?.());
    }
  }

  /** Resolves with the turn, or without it and with a stalled transaction to run in instead. */
  protected waitForTurn(): Promise<Scope | undefined> {
    return new Promise((resolve) => {
      if (this.inner?.letsOthersIn) return resolve(this.inner);
      let granted = false;
      let watch: NodeJS.Timeout | undefined = undefined;
      const leaveQueue = this.turn.enqueue(() => {
        granted = true;
        clearInterval(watch);
        resolve(undefined);
      });
      if (granted) return;
      watch = setInterval(() => {
        if (!this.inner?.isStalled(STALLED_AFTER)) return;
        this.inner.letsOthersIn = true;
        leaveQueue();
        clearInterval(watch);
        resolve(this.inner);
      }, STALLED_AFTER / 4);
    });
  }

  /**
   * A function that starts a transaction and returns its runner cannot pass its context back, so its
   * caller looks like a neighbour. Each would wait for the other, and only the silence shows it.
   */
  isStalled(after: number): boolean {
    // Whoever is let in now gets an error, and would otherwise wait for good.
    if (this.owner.isUndone) return true;
    // A callback may be merely slow, and an attempt has a timeout. SQLite's connection has none.
    if (!this.opener && this.owner.isAttempt) return false;
    return this.inner?.isStalled(after) ?? performance.now() - this.idleSince > after;
  }
}
