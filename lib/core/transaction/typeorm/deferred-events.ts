import type { ObjectLiteral, QueryRunner } from 'typeorm';
import type { CommitParticipant } from '../scope.js';
import type { SettingValues } from '../settings/setting-values.js';

/** A query runner, as its subscribers see it. */
export interface EventSource {
  isReleased: boolean;
  isTransactionActive: boolean;
  data: ObjectLiteral;
  readonly broadcaster: QueryRunner['broadcaster'];
}

/**
 * Tells TypeORM's subscribers of a runner's commit only when the attempt's own is real. They know a
 * transaction by its runner and may query through it, so it is revived for as long as they listen.
 */
export class DeferredEvents {
  private broadcasts = 0;
  private released = false;

  constructor(
    private readonly runner: EventSource,
    private readonly disconnect: () => Promise<void>,
  ) {}

  get isBroadcasting(): boolean {
    return this.broadcasts > 0;
  }

  hook(settings: SettingValues): CommitParticipant {
    const { runner } = this;
    // `save()` takes its `data` option off the runner again as it returns.
    const { data, broadcaster } = runner;
    // A wrapper's `release` may have reset the settings by the time that subscribers are told.
    const bringBack = settings.save();
    const revived = (broadcast: () => Promise<void>): Promise<void> => {
      if (runner.isReleased) bringBack();
      return this.revived(data, broadcast);
    };
    return {
      beforeCommit: () =>
        revived(async () => {
          // Otherwise a subscriber's own `save()` would commit, and call the subscriber, for ever.
          runner.isTransactionActive = true;
          try {
            await broadcaster.broadcast('BeforeTransactionCommit');
          } finally {
            runner.isTransactionActive = false;
          }
        }),
      afterCommit: () => revived(() => broadcaster.broadcast('AfterTransactionCommit')),
      afterRollback: () =>
        revived(async () => {
          await broadcaster.broadcast('BeforeTransactionRollback');
          await broadcaster.broadcast('AfterTransactionRollback');
        }),
    };
  }

  /** The runner's owner is done with it. */
  async release(): Promise<void> {
    this.released = true;
    if (!this.isBroadcasting) await this.disconnect();
  }

  private async revived(data: ObjectLiteral, broadcast: () => Promise<void>): Promise<void> {
    this.broadcasts++;
    this.runner.isReleased = false;
    this.runner.data = data;
    try {
      await broadcast();
    } finally {
      this.broadcasts--;
      if (this.released) await this.release();
    }
  }
}
