import { DataSource, type EntityManager, type QueryRunner } from 'typeorm';
import { mayWrite, statementsOf } from '../../dialects/statement-text.js';
import { announce } from '../activity.js';
import { currentContext, runInRequest } from '../context.js';
import { OutsideWrites } from '../outside-writes.js';
import { waitIfRepeated } from '../repeated-reads.js';
import type { Overrides } from './overrides.js';
import { isMuted } from './runner-statement.js';

const MODE = `TRANSACTION|WORK|ISOLATION|LEVEL|SERIALIZABLE|REPEATABLE|READ|(?:UN)?COMMITTED|WRITE|ONLY|NOT|DEFERRABLE|WITH|CONSISTENT|SNAPSHOT|DEFERRED|IMMEDIATE|EXCLUSIVE`;
const BEGIN = new RegExp(
  String.raw`^(?:START\s+TRANSACTION|BEGIN)(?:(?:[\s,]+|;SET\s+(?=TRANSACTION\b))(?:${MODE}))*$`,
  'i',
);
/** What follows `AND CHAIN` counts as outside a transaction, and so spends at once. */
const END = String.raw`(?:\s+(?:TRANSACTION|WORK|AND|NO|CHAIN|RELEASE))*$`;
const COMMIT = new RegExp(`^(?:COMMIT|END)${END}`, 'i');
const ROLLBACK = new RegExp(`^(?:ROLLBACK|ABORT)${END}`, 'i');
const WRITES = Symbol('outside writes');

type Runner = QueryRunner & { [WRITES]?: OutsideWrites };
type Send = () => Promise<unknown>;
type Method = (this: Runner, ...args: never[]) => Promise<unknown>;

/**
 * Watches the statements of every data source in the process, also of one that is made later. Each
 * waits for the writes that its request relies on, and spends its key if no rollback could undo it.
 */
export function watchRunners(overrides: Overrides): void {
  const seen = new WeakSet<object>();
  const wrapped = new WeakSet<object>();
  const wrap = (runner: QueryRunner, name: string, around: typeof query): void => {
    let owner = Object.getPrototypeOf(runner) as Record<string, Method> | null;
    while (owner && !Object.hasOwn(owner, name)) owner = Object.getPrototypeOf(owner) as null;
    const method = owner?.[name];
    if (!owner || !method || wrapped.has(method)) return;
    const wrapper: Method = function (...args) {
      const [text, values] = args as unknown as [string, unknown[]?];
      return around(this, text, () => method.apply(this, args), values);
    };
    wrapped.add(wrapper);
    overrides.set(owner, name, wrapper);
  };

  // Every runner passes through here, whatever the app has put around `createQueryRunner`.
  const { createEntityManager } = DataSource.prototype;
  overrides.set(
    DataSource.prototype,
    'createEntityManager',
    function (this: DataSource, runner?: QueryRunner): EntityManager {
      if (runner && !seen.has(runner.constructor)) {
        seen.add(runner.constructor);
        wrap(runner, 'query', query);
        wrap(runner, 'stream', query);
        wrap(runner, 'release', release);
      }
      return createEntityManager.call(this, runner);
    },
  );
}

function query(runner: Runner, text: string, send: Send, values?: unknown[]): Promise<unknown> {
  // It carries a statement that has been seen as the app sent it.
  if (isMuted(runner)) return send();
  announce({ kind: 'statement', text, runner });
  const context = currentContext();
  const wait = context && waitIfRepeated({ text, values }, runner, context);
  return wait ? wait.then(() => watch(runner, text, send)) : watch(runner, text, send);
}

function watch(runner: Runner, text: string, send: Send): Promise<unknown> {
  // The attempt sees a joined runner's writes.
  if ('writer' in runner) return afterOthers(runner, text, send);
  if (!runner[WRITES] && !currentContext()) return send();

  const writes = (runner[WRITES] ??= new OutsideWrites(runner));
  const command = commandOf(runner, text);
  if (ROLLBACK.test(command)) {
    writes.rollBack();
    return send();
  }
  return afterOthers(runner, text, () => {
    if (COMMIT.test(command)) return writes.commit(send);
    if (!BEGIN.test(command)) return writes.statement(text, send);
    // On MySQL, it commits a transaction that is still open.
    return writes.commit(send).then((result) => (writes.begin(), result));
  });
}

function afterOthers(runner: Runner, text: string, send: Send): Promise<unknown> {
  const request = currentContext()?.request;
  if (!request?.mustWait) return send();
  return request.waitForOthers().then(send, (error: unknown) => {
    // A request that has failed must still be able to clean up, as by releasing a lock.
    if (COMMIT.test(commandOf(runner, text)) || mayWrite(text, runner.connection.options.type))
      throw error;
    return send();
  });
}

/** Without comments and a last semicolon. */
function commandOf(runner: Runner, text: string): string {
  return statementsOf(text, runner.connection.options.type).join(';');
}

/** The pool hands the connection straight to the next request, which shares no work with this one. */
function release(_runner: Runner, _text: string, send: Send): Promise<unknown> {
  return currentContext()?.request ? runInRequest(undefined, send) : send();
}
