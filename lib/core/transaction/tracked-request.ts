import { refused } from '../dialects/refusal.js';
import { within } from '../dialects/within.js';
import { announce } from './activity.js';
import { RequestReads } from './request-reads.js';

/** Uncommitted writes of another request. */
export interface Dependency {
  readonly writer: TrackedRequest;
  /** Resolves once they have committed, with true, or are not known to have. */
  readonly committed: Promise<boolean>;
}

export interface RequestOptions {
  /** That of its operation, or else of its controller and method. */
  readonly handlerName?: string;
  /** The request whose handler called `run()`. */
  readonly parent?: TrackedRequest;
  /** How long others wait for its writes, from when the first of them has to. */
  readonly patience?: number;
  /** It is a GET or the like, which may see rows as they were before an open attempt. */
  readonly onlyReads?: boolean;
  /** Whether it has its answer. */
  readonly isOver?: () => boolean;
  /** Called when it first has to wait for another. */
  readonly onDependency?: () => void;
  /** Called when another request may have committed a write on its behalf. */
  readonly onWriteElsewhere?: () => void;
}

/** A request, message or job, decorated or not, and the uncommitted writes that it relies on. */
export class TrackedRequest {
  /** Numbers each piece of work in the process's attempts, which tells what came before what. */
  static workCount = 0;

  readonly startedAt = performance.now();
  readonly reads: RequestReads;
  /** The number of the latest statement, or other work, that a rollback could make untrue. */
  lastWork = 0;
  /** It has committed a write outside any attempt's transaction. */
  hasCommittedWrites = false;
  /** Its attempt holds an effect, a job or a callback, which a rollback drops as it does a write. */
  hasDeferredWork = false;
  /** Its attempt is undone, and its async context goes on working for later requests. */
  servesOthers = false;
  /** Since its last statement, it has taken a mutex or been handed work by a request that wrote. */
  hasTakenTurn = false;
  /** The outermost scope of its attempt, if it has one. */
  rootScope?: object;
  private pending?: Set<Dependency>;
  private failure?: string;
  private waitedForSince?: number;

  constructor(private readonly options: RequestOptions = {}) {
    this.reads = options.parent?.reads ?? new RequestReads(options.handlerName ?? '');
    announce({ kind: 'request', request: this });
  }

  get isOver(): boolean {
    return this.options.isOver?.() ?? true;
  }

  get onlyReads(): boolean {
    return this.options.onlyReads ?? false;
  }

  get patience(): number {
    return this.options.patience ?? 0;
  }

  get dependencies(): Dependency[] {
    return [...(this.pending ?? []), ...(this.options.parent?.dependencies ?? [])];
  }

  get hasDependencies(): boolean {
    return (this.pending?.size ?? 0) > 0 || (this.options.parent?.hasDependencies ?? false);
  }

  /** Whether `waitForOthers` has anything to wait for, or to say. */
  get mustWait(): boolean {
    return this.hasDependencies || this.failureReason !== undefined;
  }

  /** A job and the request that runs it settle each other's promises all the time. */
  isRelatedTo(other: TrackedRequest): boolean {
    return this.isWithin(other) || other.isWithin(this);
  }

  dependOn(dependency: Dependency): void {
    if (this.isRelatedTo(dependency.writer) || this.pending?.has(dependency)) return;
    announce({ kind: 'handover', waiter: this, writer: dependency.writer, isCommitted: false });
    if (!this.pending) this.options.onDependency?.();
    (this.pending ??= new Set()).add(dependency);
    void dependency.committed.then((hasCommitted) => {
      if (!this.pending?.delete(dependency)) return;
      if (hasCommitted) this.noteWriteElsewhere();
      else this.fail('whose writes were not committed');
    });
  }

  noteWork(): void {
    this.lastWork = ++TrackedRequest.workCount;
  }

  noteDeferredWork(): void {
    this.hasDeferredWork = true;
    this.noteWork();
  }

  /** Its own write may have been among those that another request has committed. */
  noteWriteElsewhere(): void {
    this.options.onWriteElsewhere?.();
  }

  /** Rejects if it has relied on a write that did not commit. */
  async waitForOthers(): Promise<void> {
    while (this.hasDependencies && !this.failureReason) {
      const [dependency] = this.dependencies as [Dependency];
      if (this.isInCycle()) this.giveUp('that was waiting for this one in turn');
      else if ((await within(dependency.writer.patienceLeft(), dependency.committed)) === undefined)
        this.giveUp('that did not commit in time');
    }
    const reason = this.failureReason;
    if (!reason) return;
    throw refused(
      `Through a shared queue, batch or mutex, this request took work over from another ${reason}`,
    );
  }

  /** What it leaves running after its answer, such as an interval, must not fail for good. */
  private get failureReason(): string | undefined {
    return (this.isOver ? undefined : this.failure) ?? this.options.parent?.failureReason;
  }

  private fail(reason: string): void {
    this.failure ??= reason;
  }

  private giveUp(reason: string): void {
    this.fail(reason);
    this.pending?.clear();
    this.options.parent?.giveUp(reason);
  }

  /** The writer may be waiting for a mutex or row that a waiter holds, which cannot be seen. */
  private patienceLeft(): number {
    this.waitedForSince ??= performance.now();
    return Math.max(0, this.waitedForSince + this.patience - performance.now());
  }

  private isInCycle(): boolean {
    const writers = new Set(this.dependencies.map(({ writer }) => writer));
    for (const writer of writers) {
      if (this.isRelatedTo(writer)) return true;
      for (const dependency of writer.dependencies) writers.add(dependency.writer);
    }
    return false;
  }

  private isWithin(other: TrackedRequest): boolean {
    return this === other || (this.options.parent?.isWithin(other) ?? false);
  }
}
