import { Injectable } from '@nestjs/common';
import type { EntityManager, QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';
import { Keyring } from '../../core/keys/keyring.js';
import { textOf } from '../../core/operation/identifier.js';
import { duration, label } from '../../core/operation/option-values.js';
import type { EffectRequest } from '../../ledger/claim/enqueued-effects.js';
import { EntryStatements } from '../../ledger/storage/entry-statements.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { idOf } from '../../protocol/identity.js';
import { OwnEntry } from '../storage/own-entry.js';
import { payloadAsJson, sealPayload } from '../storage/payload.js';
import { RecentTime } from '../storage/recent-time.js';
import { Dispatcher } from '../worker/dispatcher.js';
import { EffectTraces } from '../worker/effect-traces.js';
import { HandlerRegistry } from '../worker/handler.registry.js';
import { AttemptEffects } from './attempt-effects.js';
import type { EnqueueOptions } from './enqueue.options.js';
import { RunnerTurns } from './runner-turns.js';

/** No real operation's name: sweeping an entry shortens how far back its operation's ledger reaches. */
const WITHOUT_ATTEMPT = { operation: 'EffectOutbox.enqueue', retention: 24 * 60 * 60 * 1000 };

/** Puts a new effect into the transaction that it is to commit with. */
@Injectable()
export class EffectWriter {
  private readonly turns = new WeakMap<QueryRunner, RunnerTurns>();

  constructor(
    private readonly database: Database,
    private readonly time: RecentTime,
    private readonly tables: LedgerTables,
    private readonly statements: EntryStatements,
    private readonly attemptEffects: AttemptEffects,
    private readonly handlers: HandlerRegistry,
    private readonly dispatcher: Dispatcher,
    private readonly keyring: Keyring,
    private readonly traces: EffectTraces,
  ) {}

  /** Gives the effect's key. */
  async enqueue(name: string, payload: unknown, options: EnqueueOptions): Promise<string> {
    this.tables.assertExist('EffectOutbox.enqueue()');
    const { manager = this.defaultManager() } = options;
    const request = this.requestFor(name, payload, options);
    if (manager !== undefined) this.assertOwnManager(name, manager);
    const key = this.attemptEffects.add(request, manager) ?? (await this.insert(request, manager));
    if (request.delay === 0) this.dispatcher.notify(name, 'send');
    return key;
  }

  /** Under `everyRoute` an effect is a write like the app's own, so a key does not change its fate. */
  private defaultManager(): EntityManager | undefined {
    return this.attemptEffects.isFromEveryRoute ? this.database.dataSource.manager : undefined;
  }

  private requestFor(name: string, payload: unknown, options: EnqueueOptions): EffectRequest {
    const handler = this.handlers.named(label(name, 'The name of an effect'));
    const of = (option: string): string => `"${option}" of effect "${name}"`;
    const hashOf = (option: 'sequence' | 'destination'): string | null =>
      options[option] === undefined
        ? null
        : idOf(option, name, textOf(options[option], of(option)));
    const json = payloadAsJson(name, payload);
    const trace = this.traces.current();
    return {
      name,
      // The handler may live in another process, which then fills these in at its first try.
      authority: handler?.authority ?? name,
      payment: handler ? Number(handler.payment) : null,
      label: handler?.label ?? null,
      sequence: hashOf('sequence'),
      destination: hashOf('destination'),
      delay: duration(options.delay ?? 0, of('delay'), { min: 0 }),
      bytes: Buffer.byteLength(json),
      seal: (key) => sealPayload(this.keyring, key, { json, trace }),
    };
  }

  private assertOwnManager(name: string, manager: EntityManager | null): void {
    if (manager?.connection === this.database.dataSource) return;
    throw new TypeError(
      `"manager" of effect "${name}" is not an EntityManager of data source ` +
        `"${this.database.name}", where effects are stored. Pass the one that its transaction() gives.`,
    );
  }

  /** In the manager's transaction if it has one, and otherwise in one of its own. */
  private async insert(request: EffectRequest, manager?: EntityManager): Promise<string> {
    const { database } = this;
    const entry = new OwnEntry({ ...WITHOUT_ATTEMPT, account: this.attemptEffects.account });
    const { key } = entry.effects.add(request);
    const write = async (runner: QueryRunner): Promise<void> => {
      const editable = entry.close(await this.time.now(entry.effects.hasDelays, runner));
      for (const insert of this.statements.insertWithoutRival(editable))
        await database.query(insert, runner);
    };
    // SQLite's runners share one connection, on which each savepoint takes its turn.
    const runner = database.dialect.shared ? undefined : manager?.queryRunner;
    if (!manager) await database.transaction(write);
    else if (runner) await this.turnsOf(runner).run(write);
    else await manager.transaction(({ queryRunner }) => write(queryRunner as QueryRunner));
    return key;
  }

  /** One statement reserves a place in a sequence and the next reads it, so none may come between. */
  private turnsOf(runner: QueryRunner): RunnerTurns {
    const turns = this.turns.get(runner) ?? new RunnerTurns(runner);
    this.turns.set(runner, turns);
    return turns;
  }
}
