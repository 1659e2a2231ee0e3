import { Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Claimed } from '../../keys/claim-connection.js';
import { ClaimConnections } from '../../keys/claim-connections.js';
import { LedgerError } from '../ledger.error.js';

/** Long enough for another decision or a quick attempt to end. */
const WAIT_FOR = 1000;
const ASK_EVERY = 25;
const TIMEOUT = 10_000;

/**
 * Takes the locks that attempts take, for a decision that changes what a new key may do. Row locks
 * would not serve, since an attempt reads the ledger without any.
 */
@Injectable()
export class ReviewLocks {
  constructor(private readonly connections: ClaimConnections) {}

  async hold<T>(locks: readonly string[], work: () => Promise<T>): Promise<T> {
    const held: Claimed[] = [];
    try {
      for (const lock of [...new Set(locks)].sort()) held.push(await this.take(lock));
      return await work();
    } finally {
      await Promise.all(held.map((claimed) => claimed.release()));
    }
  }

  private async take(lock: string): Promise<Claimed> {
    const deadline = performance.now() + WAIT_FOR;
    do {
      const claimed = await this.connections.claim({ id: lock, locks: [lock], timeout: TIMEOUT });
      if (claimed.condition) return claimed;
      await sleep(ASK_EVERY);
    } while (performance.now() < deadline);
    throw new LedgerError(
      'in_progress',
      'An attempt at this operation is running. Wait for it to end.',
    );
  }
}
