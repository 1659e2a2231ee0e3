import { Injectable } from '@nestjs/common';
import { Database } from '../storage/database.js';
import { IdempotencyRecord } from '../keys/idempotency-record.entity.js';
import { Sweeper } from '../keys/sweeper.js';

/**
 * Does the work of `/testing` inside the app. It is found by a token, because a test may load the
 * ES module build while the app runs the CommonJS one.
 */
@Injectable()
export class TestControl {
  constructor(
    private readonly database: Database,
    private readonly sweeper: Sweeper,
  ) {}

  /** False if there is no such record. */
  async expire(id: string): Promise<boolean> {
    const { database } = this;
    const table = database.table(IdempotencyRecord, 'record');
    if ((await database.select(table.select(['id']).where({ id }))).length === 0) return false;
    await database.execute(
      table.update({ expiresAt: () => `${database.nowSql} - 1` }).where({ id }),
    );
    return true;
  }

  sweep(): Promise<void> {
    return this.sweeper.sweep();
  }
}
