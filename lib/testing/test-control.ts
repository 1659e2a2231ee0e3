import { Injectable } from '@nestjs/common';
import { Database } from '../storage/database.js';
import { sql } from '../database/sql.js';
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
    const table = this.database.table(IdempotencyRecord);
    const isRecord = sql`${table.column.id} = ${id}`;
    if ((await this.database.query(table.select(isRecord))).length === 0) return false;
    await this.database.query(
      table.update({ expiresAt: sql`${this.database.dialect.now} - 1` }, isRecord),
    );
    return true;
  }

  sweep(): Promise<void> {
    return this.sweeper.sweep();
  }
}
