import { Injectable } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease } from '../../core/leases/lease.js';
import { Leases } from '../../core/leases/leases.js';
import { RUNNING } from '../decisions/messages.js';
import { LedgerError } from '../ledger.error.js';

/** Long enough for another decision or a quick attempt to end. */
const WAIT_FOR = 1000;
const ASK_EVERY = 25;

/**
 * Takes the leases that attempts take, for a decision that changes what a new key may do. Row locks
 * would not serve, since an attempt reads the ledger without any.
 */
@Injectable()
export class ReviewLocks {
  constructor(private readonly leases: Leases) {}

  async hold<T>(ids: readonly string[], work: () => Promise<T>): Promise<T> {
    const lease = ids.length > 0 ? await this.take([...new Set(ids)]) : undefined;
    try {
      return await work();
    } finally {
      await lease?.release();
    }
  }

  private async take(ids: string[]): Promise<Lease> {
    const deadline = performance.now() + WAIT_FOR;
    do {
      const { lease } = await this.leases.claim(ids);
      if (lease) return lease;
      await sleep(ASK_EVERY);
    } while (performance.now() < deadline);
    throw new LedgerError('in_progress', RUNNING);
  }
}
