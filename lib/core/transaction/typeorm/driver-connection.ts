import type { QueryRunner } from 'typeorm';
import type { Statement } from '../scope.js';
import type { RunnerState } from '../settings/runner-state.js';

type Method = (...args: unknown[]) => unknown;
type Connection = Record<PropertyKey, unknown>;
type Options = { text?: string; sql?: string; values?: unknown[]; callback?: Method };

/** These call `query` on the object that they are called on. */
const CALLS_QUERY = new Set<PropertyKey>(['promise', 'beginTransaction', 'commit', 'rollback']);

/** The runner whose `connect()` was called. */
export interface ConnectionOwner {
  readonly writer: RunnerState;
  readonly isPostgres: boolean;
  isBare(): boolean;
  send(statement: Statement): Promise<unknown>;
  /** Throws unless a statement that takes no turn would find the runner's settings. */
  assertMayBypass(): void;
}

/**
 * The driver's connection as one joined runner sees it. Its queries take their turn like any other
 * statement. What the app stores on it, such as the tenant that it has set, stays with this runner.
 */
export class DriverConnection {
  readonly forApp: object;

  constructor(
    /** It changes when the runner outlives the attempt's commit. */
    public real: object,
    private readonly owner: ConnectionOwner,
  ) {
    const listen = (method: string): Method => {
      // The connection's loss is the attempt's concern, and TypeORM would listen once for each runner.
      return (...args) => (args[0] === 'error' ? this.forApp : this.call(method, args));
    };
    const own: Connection = {
      query: (...args: unknown[]) => this.query('query', args),
      ...(owner.isPostgres ? {} : { execute: (...args: unknown[]) => this.query('execute', args) }),
      on: listen('on'),
      removeListener: listen('removeListener'),
      release: () => undefined,
    };
    this.forApp = new Proxy(own, {
      get: (_, property) => (Object.hasOwn(own, property) ? own[property] : this.get(property)),
      getPrototypeOf: () => Object.getPrototypeOf(this.real) as object,
    });
  }

  private get(property: PropertyKey): unknown {
    const value = (this.real as Connection)[property];
    const isBound = typeof value === 'function' && !CALLS_QUERY.has(property);
    return isBound && property !== 'constructor' ? value.bind(this.real) : value;
  }

  private call(method: string, args: unknown[]): unknown {
    return (this.get(method) as Method)(...args);
  }

  private query(method: string, args: unknown[]): unknown {
    const { owner } = this;
    const [first, ...rest] = args;
    const { callback: inOptions, ...options } = optionsOf(first, owner.isPostgres);
    const callback = typeof rest.at(-1) === 'function' ? (rest.pop() as Method) : inOptions;
    // A cursor or a stream has to be returned at once.
    if (owner.isPostgres ? 'submit' in Object(first) : !callback) {
      owner.assertMayBypass();
      return this.call(method, args);
    }

    const values = (rest[0] ?? options.values) as unknown[] | undefined;
    const original = options.text ?? options.sql ?? '';
    const sendOn = async (runner: QueryRunner, text = original): Promise<unknown[]> => {
      const connection = (await runner.connect()) as Record<string, Method>;
      const query = { ...options, ...optionsOf(text, owner.isPostgres) };
      return new Promise((resolve, reject) => {
        connection[method]?.(query, values, (error: Error | null, ...results: unknown[]) =>
          error ? reject(error) : resolve(results),
        );
      });
    };
    const statement = { text: original, values, isBuilt: false, isBare: owner.isBare(), sendOn };
    const sent = owner.send({ ...statement, writer: owner.writer }) as Promise<unknown[]>;
    if (!callback) return sent.then(([result]) => result);
    return void sent.then((results) => callback(null, ...results), callback);
  }
}

function optionsOf(query: unknown, isPostgres: boolean): Options {
  if (typeof query !== 'string') return query as Options;
  return isPostgres ? { text: query } : { sql: query };
}
