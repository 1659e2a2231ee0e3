import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import type { Identifier } from '../idempotency.options.js';
import { OperationRegistry } from '../operation/operation.registry.js';
import { keyId } from '../protocol/identity.js';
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
    private readonly operations: OperationRegistry,
  ) {}

  /** False if there is no such record. */
  async expire(account: Identifier, operation: string, key: string): Promise<boolean> {
    const { database, operations } = this;
    const id = In(
      operations.accountsFor(account, operation).map((each) => keyId(each, operation, key)),
    );
    const table = database.table(IdempotencyRecord, 'record');
    if ((await database.select(table.select(['id']).where({ id }))).length === 0) return false;
    await database.execute(
      table.update({ expiresAt: () => `${database.nowSql} - 1` }).where({ id }),
    );
    return true;
  }

  /** Every header from which one of the app's operations reads its key. */
  keyHeaders(): string[] {
    return [...this.operations.keyHeaders];
  }

  sweep(): Promise<void> {
    return this.sweeper.sweep();
  }
}
