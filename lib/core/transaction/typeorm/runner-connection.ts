import type { DataSource, QueryRunner } from 'typeorm';
import { refused } from '../../dialects/refusal.js';
import type { Scope, Statement } from '../scope.js';
import type { RunnerState } from '../settings/runner-state.js';
import { DriverConnection } from './driver-connection.js';
import { PooledRunner } from './pooled-runner.js';

/** The joined runner that it serves. */
interface Owner {
  readonly writer: RunnerState;
  readonly isReleased: boolean;
  readonly isTransactionActive: boolean;
  scope(): Scope | undefined;
  send(statement: Statement): Promise<unknown>;
}

/** The connection behind a joined runner: the attempt's, and after the commit one from the pool. */
export class RunnerConnection {
  private exposed?: DriverConnection;
  /** A native runner could not take a second connection after its release. */
  private pooled?: PooledRunner;
  private exposesPooled = false;

  constructor(
    private readonly dataSource: DataSource,
    private readonly owner: Owner,
    private readonly createPooled: () => QueryRunner,
  ) {}

  /** The driver's connection, as the app gets it from `connect()`. */
  async expose(): Promise<object> {
    const { owner } = this;
    // It may begin the attempt's transaction, which must not happen beside a statement or the commit.
    const scope = await owner.scope()?.takeTurn();
    try {
      const real = await (scope ? scope.owner.connect() : this.usePool((on) => on.connect()));
      this.exposesPooled = !scope;
      if (scope?.outsideAttempt()) return real as object;
      await scope?.owner.connection?.putSettingsInPlace(owner.writer);
      this.exposed ??= new DriverConnection(real as object, {
        writer: owner.writer,
        isPostgres: this.dataSource.options.type === 'postgres',
        isBare: () => !owner.isTransactionActive,
        send: (statement) => owner.send(statement),
        assertMayBypass: () => this.assertMayBypass(),
      });
      this.exposed.real = real as object;
      return this.exposed.forApp;
    } finally {
      scope?.turn.release();
    }
  }

  usePool<T>(work: (runner: QueryRunner) => Promise<T>): Promise<T> {
    const { dataSource, owner } = this;
    const pooled = this.pooled ?? new PooledRunner(dataSource, this.createPooled(), owner.writer);
    // A wrapper may clean up after the release, and nothing would follow that.
    if (owner.isReleased) return pooled.use(work).finally(() => pooled.release());
    return (this.pooled = pooled).use(work);
  }

  async release(): Promise<void> {
    const { pooled } = this;
    this.pooled = undefined;
    await pooled?.release();
  }

  private assertMayBypass(): void {
    const attempt = this.owner.scope()?.owner;
    const isOwn = attempt
      ? attempt.connection?.settings?.isInPlace(this.owner.writer)
      : this.exposesPooled && this.pooled;
    if (isOwn) return;
    throw refused(
      `This cursor or stream was not sent, since the driver's connection has served another runner ` +
        `with other settings in the meantime. Use the runner's stream() instead.`,
    );
  }
}
