import type { QueryRunner } from 'typeorm';
import type { SingleConnection } from '../dialect.js';
import {
  sendWrites,
  StatementError,
  type AppStatement,
  type Changes,
  type Session,
} from '../session.js';
import { raw, type Row, type Sql } from '../sql.js';

/** Holds the turn on the app's one connection, so that nobody else's write lands in its transaction. */
export class SqliteSession implements Session {
  readonly runner: QueryRunner;
  private isOpen = false;
  private hasTurn = true;

  /** The caller has taken the turn. */
  constructor(private readonly connection: SingleConnection) {
    this.runner = connection.runner;
  }

  async read(statements: readonly Sql[]): Promise<Row[][]> {
    return Promise.resolve(statements.map((statement) => this.send(statement)));
  }

  async begin(): Promise<void> {
    await this.control('BEGIN IMMEDIATE');
    this.isOpen = true;
  }

  ping(): Promise<void> {
    return Promise.resolve();
  }

  async restart(): Promise<void> {
    await this.rollBack();
    await this.begin();
  }

  async control(command: string): Promise<void> {
    if (!this.hasTurn) throw new StatementError(new Error('The attempt has ended.'));
    await this.runner.query(command);
  }

  execute(statement: AppStatement): Promise<unknown> {
    return statement.sendOn(this.runner);
  }

  expose(): Promise<object> {
    return this.runner.connect() as Promise<object>;
  }

  /** `ON CONFLICT ROLLBACK` or a full disk ends the transaction. Only then can another begin. */
  survived(): Promise<boolean> {
    try {
      this.connection.execute(raw('BEGIN'));
      return Promise.resolve(false);
    } catch {
      return Promise.resolve(true);
    }
  }

  async commit({ writes, record }: Changes): Promise<void> {
    if (!this.isOpen) await this.begin();
    await sendWrites(record ? [...writes, record] : writes, (write) => this.send(write));
    await this.control('COMMIT').catch((error: unknown) => {
      throw new StatementError(error);
    });
    this.isOpen = false;
    // This is where sql.js writes its file, if `autoSave` is on.
    await this.runner.release().catch((error: unknown) => {
      throw new StatementError(error, 'unknown');
    });
  }

  sever(): void {
    // Statements run synchronously, so none is left to wait for.
  }

  async close(): Promise<void> {
    await this.rollBack();
    if (this.hasTurn) this.connection.turn.release();
    this.hasTurn = false;
  }

  private async rollBack(): Promise<void> {
    if (!this.isOpen) return;
    this.isOpen = false;
    // It fails only where SQLite has rolled back already.
    await this.control('ROLLBACK').catch(() => undefined);
  }

  private send(statement: Sql): Row[] {
    try {
      return this.connection.execute(statement);
    } catch (error) {
      const rival = (error as Error).message.includes('UNIQUE constraint failed');
      throw new StatementError(error, rival ? 'rival' : 'rejected');
    }
  }
}
