import {
  Injectable,
  type BeforeApplicationShutdown,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { Database } from '../database/database.js';
import { Leases } from '../leases/leases.js';
import { AmbientTransaction } from '../transaction/ambient-transaction.js';
import type { Attempt } from './attempt.js';

/** Lets open deliveries finish, and gives their leases back, before the data source is destroyed. */
@Injectable()
export class Shutdown implements BeforeApplicationShutdown, OnApplicationShutdown {
  private readonly deliveries = new Set<Promise<unknown>>();
  private readonly attempts = new Set<Attempt>();
  private isClosing = false;

  constructor(
    private readonly database: Database,
    private readonly ambient: AmbientTransaction,
    private readonly leases: Leases,
  ) {
    ambient.beforeDestroy(() => this.close());
  }

  get hasBegun(): boolean {
    return this.isClosing || !this.database.dataSource.isInitialized;
  }

  async waitFor<T>(delivery: Promise<T>): Promise<T> {
    this.deliveries.add(delivery);
    try {
      return await delivery;
    } finally {
      this.deliveries.delete(delivery);
    }
  }

  /** An attempt that has not written has no timeout yet, and must not hold a shutdown up for good. */
  async limit<T>(attempt: Attempt, running: Promise<T>): Promise<T> {
    this.attempts.add(attempt);
    if (this.isClosing) attempt.startTimeout();
    try {
      return await running;
    } finally {
      this.attempts.delete(attempt);
    }
  }

  /** New attempts are still admitted: an app may keep serving while its load balancer catches up. */
  async beforeApplicationShutdown(): Promise<void> {
    for (const attempt of this.attempts) attempt.startTimeout();
    await Promise.allSettled(this.deliveries);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.close();
    this.isClosing = true;
    this.ambient.uninstall();
  }

  private async close(): Promise<void> {
    this.isClosing = true;
    await this.beforeApplicationShutdown();
    await this.ambient.callbacksDone();
    await this.leases.close();
    await this.database.dialect.close();
    // The app may initialize its data source again.
    this.isClosing = false;
  }
}
