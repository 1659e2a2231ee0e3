import { setTimeout as sleep } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';
import { refused } from '../dialects/refusal.js';
import { isRival } from '../dialects/session.js';
import { within } from '../dialects/within.js';
import { MARK_EVERY } from '../leases/lease-store.js';
import type { Spendable } from '../transaction/scope.js';

/** How long a commit waits for its mark before the mark goes into its own transaction. */
const SHORT_WAIT = 100;
/** How long a request waits for its mark. Behind a pooler, the mark may be waiting for its attempt. */
const CALL_WAIT = 1000;

export interface MarkStorage {
  store(): Promise<void>;
  hasKeptLease(): boolean;
  /** Runs one call at a time. It may leave `work` out where nothing can be stored yet. */
  inTurn(work: () => Promise<void>, runner?: QueryRunner): Promise<void>;
  /**
   * Behind a pooler, the transactions that wait for their marks can hold every server connection.
   * This writes the mark on the runner instead, and is false where that cannot be done.
   */
  storeOn(runner: QueryRunner): Promise<boolean>;
}

/** Whether an attempt has done something that no rollback undoes, and the durable mark that says so. */
export class SpentMark implements Spendable {
  private acts = 0;
  private isStored = false;
  private isClosed = false;
  private readonly storing = new Set<Promise<void>>();

  constructor(private readonly storage: MarkStorage) {}

  get isSpent(): boolean {
    return this.acts > 0;
  }

  async spend(runner?: QueryRunner): Promise<void> {
    if (this.isClosed) return;
    this.acts++;
    try {
      if (this.isStored) return;
      const stored = this.store(runner).then(() => true);
      if (runner && !(await within(SHORT_WAIT, stored)) && (await this.storage.storeOn(runner)))
        return;
      await stored;
    } catch (error) {
      this.acts--;
      throw refused(
        `This write cannot be rolled back, and its key could not be marked as spent first, so it ` +
          `was not committed. ${(error as Error).message}`,
      );
    }
  }

  /** For an act that has happened. It tries until the attempt ends, and is false if a rival has the key. */
  async spendAtOnce(): Promise<boolean> {
    if (!this.isClosed) this.acts++;
    while (this.isSpent && !this.isClosed) {
      try {
        await this.store();
        break;
      } catch (error) {
        if (isRival(error)) return false;
      }
      await sleep(MARK_EVERY, undefined, { ref: false });
    }
    return true;
  }

  /** For an HTTP request. Resolves when it may leave, or with the reason why it must not. */
  async spendOnCall(): Promise<Error | undefined> {
    const isOwn = (await within(CALL_WAIT, this.spendAtOnce())) ?? this.storage.hasKeptLease();
    return isOwn
      ? undefined
      : refused('Another attempt may have its key, so this request was not sent.');
  }

  /** The mark stays until the attempt ends, so a crash before that errs on the safe side. */
  withdraw(): void {
    if (!this.isClosed) this.acts--;
  }

  /** From now on the key's answer is being stored, and what the handler has left running is too late. */
  close(): Promise<unknown> | undefined {
    this.isClosed = true;
    return this.storing.size > 0 ? Promise.allSettled(this.storing) : undefined;
  }

  async store(runner?: QueryRunner): Promise<void> {
    if (this.isStored) return;
    const storing = this.storage.inTurn(async () => {
      if (!this.isStored) await this.storage.store();
      this.isStored = true;
    }, runner);
    this.storing.add(storing);
    await storing.finally(() => this.storing.delete(storing));
  }
}
