import { Injectable } from '@nestjs/common';
import { AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { sql, type Row, type Sql } from '../database/sql.js';
import { Database } from '../storage/database.js';
import { ClaimConnection, type Claimed, type ClaimRequest } from './claim-connection.js';
import { RecordRepository } from './record.repository.js';

const ASK_AGAIN_AFTER = 100;

/** Keeps a claim connection for the process: it opens one when needed, and again after a loss. */
@Injectable()
export class ClaimConnections {
  /** The connection serves every request, and must not live in the async context of the first. */
  private readonly context = new AsyncResource('IdempotencyClaims');
  private connection?: ClaimConnection;

  constructor(
    private readonly database: Database,
    private readonly records: RecordRepository,
  ) {}

  claim(request: ClaimRequest): Promise<Claimed> {
    return this.current().claim(request);
  }

  readonly sendAside = (statement: Sql): Promise<Row[]> => this.current().sendAside(statement);

  /**
   * After a commit whose result is unknown. The server may still be at it, as when it waits for a
   * standby, and until then a duplicate must get 409. The caller does not wait for that.
   */
  async releaseOnceCommitted(claimed: Claimed, lock: string): Promise<void> {
    const question = sql`SELECT ${this.database.dialect.isCommitting(lock)} AS committing`;
    const rows = claimed.isLost ? [] : await this.sendAside(question).catch(() => []);
    if (!Number(rows[0]?.committing)) return claimed.release();
    void sleep(ASK_AGAIN_AFTER, undefined, { ref: false }).then(() =>
      this.releaseOnceCommitted(claimed, lock),
    );
  }

  async close(): Promise<void> {
    await this.connection?.drain();
  }

  private current(): ClaimConnection {
    if (this.connection && !this.connection.isClosed) return this.connection;
    return (this.connection = this.context.runInAsyncScope(
      () => new ClaimConnection(this.database.dialect, (ids) => this.records.selectAny(ids)),
    ));
  }
}
