import type { DataSource } from 'typeorm';
import { currentScope } from '../context.js';
import { Scope } from '../scope.js';

/** How long the app's transaction may sit idle before the module's statement gives up on it. */
const GIVE_UP_AFTER = 10_000;
const LOOK_EVERY = 250;

/**
 * Where the module's own statements run on SQLite. It shares its turn with the app's scope, but
 * neither is let into the other's transaction, whose rollback would take back a claim or a decision.
 */
export class OwnScope extends Scope {
  constructor(
    private readonly dataSource: DataSource,
    private readonly app: Scope,
  ) {
    super(app.owner, undefined, app.turn);
    this.open = true;
  }

  /** This scope, unless the caller is in a transaction, which the module's statements then join. */
  forCaller(): Scope {
    let scope = currentScope(this.dataSource);
    while (scope && !scope.open) scope = scope.parent;
    return scope?.parent ? scope : this;
  }

  protected override waitForTurn(): Promise<undefined> {
    return new Promise((resolve, reject) => {
      const watch = setInterval(() => {
        if (!this.app.inner?.isStalled(GIVE_UP_AFTER)) return;
        leaveQueue();
        clearInterval(watch);
        reject(
          new Error(
            `A transaction that has been idle for ${GIVE_UP_AFTER} ms holds SQLite's one ` +
              `connection, so this statement was not sent. End that transaction first.`,
          ),
        );
      }, LOOK_EVERY);
      const leaveQueue = this.turn.enqueue(() => {
        clearInterval(watch);
        resolve(undefined);
      });
    });
  }
}
