import type { EventEmitter } from 'node:events';
import { Logger } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import type { Scope } from '../scope.js';
import type { Overrides } from './overrides.js';
import { watchPropagation } from './requires-new.js';

/** What `addTransactionalDataSource` leaves on a data source. */
const REGISTERED = '@transactional/data-source';

type Listener = (error?: Error) => unknown;

/**
 * typeorm-transactional fires its commit hooks when its own transaction ends, which in an attempt is
 * only a savepoint. Each of its calls keeps them on an emitter, and this holds that emitter back.
 */
export class TransactionalHooks {
  private readonly taken = new WeakSet<EventEmitter>();
  private currentEmitter?: () => EventEmitter | null | undefined;

  constructor(
    private readonly dataSource: DataSource,
    private readonly overrides: Overrides,
  ) {}

  /** Loads the library only in an app that uses it. */
  async load(): Promise<void> {
    if (this.currentEmitter || !(REGISTERED in this.dataSource)) return;
    try {
      const library = await import('typeorm-transactional/dist/common/index.js');
      const { Propagation } = await import('typeorm-transactional/dist/enums/propagation.js');
      const hooks: { default?: object } = await import('typeorm-transactional/dist/hooks/index.js');
      // To an ES module, the exports that can be replaced are the default one.
      this.overrides.onRestore(watchPropagation(Propagation, hooks.default ?? hooks));
      const context = library.getTransactionalContext();
      this.currentEmitter = () => (context.active ? library.getHookInContext(context) : undefined);
    } catch (error) {
      new Logger('Idempotency').warn(
        `The hooks of typeorm-transactional cannot be reached, so runOnTransactionCommit may fire ` +
          `for an attempt that is then rolled back, and REQUIRES_NEW joins the attempt. Use ` +
          `afterCommit() and outside() of IdempotencyService. The cause: ${(error as Error).message}`,
      );
    }
  }

  /**
   * For the first runner made in one of the library's calls: a function that ties that call's hooks
   * to the first scope it is given.
   */
  take(): ((scope: Scope) => void) | undefined {
    let emitter = this.currentEmitter?.();
    if (!emitter || this.taken.has(emitter)) return undefined;
    this.taken.add(emitter);
    return (scope) => {
      if (emitter && scope.owner.isAttempt) holdBack(emitter, scope);
      emitter = undefined;
    };
  }
}

/** The library announces its commit a moment after its call returns, when `scope` may have ended. */
function holdBack(emitter: EventEmitter, scope: Scope): void {
  let fate: 'commit' | 'rollback' | undefined;
  let held: Record<'commit' | 'rollback' | 'end', Listener[]> | undefined;

  const fire = (): void => {
    if (!fate || !held) return;
    const error = fate === 'commit' ? undefined : new Error('The transaction was rolled back.');
    for (const listener of [...held[fate], ...held.end]) scope.owner.notify(() => listener(error));
  };
  const settle = (event: typeof fate) => (): void => {
    fate = event;
    fire();
  };
  scope.participants.push({ afterCommit: settle('commit'), afterRollback: settle('rollback') });

  const emit = emitter.emit.bind(emitter);
  const listeners = (event: string): Listener[] => emitter.listeners(event) as Listener[];
  emitter.emit = (event: string | symbol, ...args: unknown[]): boolean => {
    // Its own rollback is real at once, and passes.
    if (event !== 'commit') return emit(event, ...args);
    held = { commit: listeners('commit'), rollback: listeners('rollback'), end: listeners('end') };
    emitter.removeAllListeners();
    fire();
    return true;
  };
}
