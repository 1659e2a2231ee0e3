import type { ObjectLiteral, QueryRunner, SelectQueryBuilder } from 'typeorm';
import type { Dialect } from '../dialects/dialect.js';
import type { Session } from '../dialects/session.js';
import type { Row } from '../dialects/sql.js';
import { within } from '../dialects/within.js';
import type { AmbientTransaction } from '../transaction/ambient-transaction.js';
import { Overrides } from '../transaction/typeorm/overrides.js';
import { shortTransaction } from './short-transaction.js';

/** Short, since every idle connection of the pool may have to be tried and dropped in turn. */
const ANSWER_WITHIN = 3000;
const FINISH_WITHIN = 15_000;
const DISCONNECT_WITHIN = 5000;

export class SilentDatabaseError extends Error {
  constructor() {
    super('The database did not answer in time, so the connection was dropped.');
  }
}

type Select = SelectQueryBuilder<ObjectLiteral>;
type Work<T> = (runner: QueryRunner) => Promise<T>;

/**
 * Runs the queries of workers and sweeps. No request's timeout bounds them, so they get deadlines of
 * their own: a connection can go silent without closing, and would hold them and shutdown for good.
 */
export class BackgroundQueries {
  private hasSeenSilence = false;

  constructor(
    private readonly dialect: Dialect,
    private readonly ambient: AmbientTransaction,
    private readonly read: (query: Select, runner?: QueryRunner) => Promise<Row[]>,
  ) {}

  /** For a quick read. It costs one statement. */
  select(query: Select): Promise<Row[]> {
    return this.withoutTransaction((runner) => this.read(query, runner), ANSWER_WITHIN);
  }

  /** Each statement commits by itself. SQLite has one connection, so `work` gets no runner there. */
  withoutTransaction<T>(work: (runner?: QueryRunner) => Promise<T>, timeout: number): Promise<T> {
    if (this.dialect.shared) return work();
    return this.withSession(({ runner }, allow) => {
      allow(timeout);
      return work(runner);
    });
  }

  /** As `Database.transaction`. */
  transaction<T>(work: Work<T>, timeout = FINISH_WITHIN): Promise<T> {
    return (
      this.ambient.joinOwnTransaction(({ queryRunner }) => work(queryRunner as QueryRunner)) ??
      this.withSession((session, allow) =>
        shortTransaction(session, (runner) => {
          allow(timeout);
          return work(runner);
        }),
      )
    );
  }

  private async withSession<T>(
    work: (session: Session, allow: (time: number) => void) => Promise<T>,
  ): Promise<T> {
    const connecting = this.dialect.connectForBackground();
    const session = await within(FINISH_WITHIN, connecting);
    if (!session) {
      connecting.then((late) => late.close()).catch(() => undefined);
      throw this.silent();
    }

    let failure: Error | undefined;
    let timer: NodeJS.Timeout | undefined;
    const allow = (time: number): void => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        failure = this.silent();
        session.sever();
      }, time);
    };
    allow(ANSWER_WITHIN);
    try {
      return await work(session, allow);
    } catch (error) {
      throw failure ?? error;
    } finally {
      await session.close().finally(() => clearTimeout(timer));
    }
  }

  private silent(): Error {
    if (!this.hasSeenSilence) this.limitDisconnect();
    this.hasSeenSilence = true;
    return new SilentDatabaseError();
  }

  /**
   * A connection that never finishes opening cannot be dropped, and the pool would wait for it. The
   * limit removes itself, since Nest may shut this module down before it destroys the data source.
   */
  private limitDisconnect(): void {
    const { driver } = this.dialect.dataSource;
    const overrides = new Overrides();
    overrides.set(driver, 'disconnect', () => {
      overrides.restore();
      return within(DISCONNECT_WITHIN, driver.disconnect());
    });
  }
}
