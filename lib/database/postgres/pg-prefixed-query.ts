import type { Sql } from '../sql.js';
import { forgetPrepared, writeStatement, type PgClient, type PgWire } from './pg-pipeline.js';

type Callback = (error: Error | null, result: unknown) => void;

/** `pg`'s own query. */
interface PgQuery {
  requiresPreparation(): boolean;
  submit(wire: PgWire): unknown;
  handleDataRow(message: unknown): void;
  handleCommandComplete(message: unknown, wire: PgWire): void;
  handleError(error: Error, wire: PgWire): void;
}

type PgQueryClass = new (text: string, values: unknown, callback: Callback) => PgQuery;

export interface Prefix {
  readonly client: PgClient;
  readonly statements: readonly Sql[];
  /** Called if the query fails before all of `statements` are known to have run. */
  onFailure(): void;
}

const classes = new WeakMap<PgQueryClass, ReturnType<typeof derive>>();

/** As `client.query`, with some of the module's statements ahead of it in the same round trip. */
export function queryAfter(prefix: Prefix, text: string, values: unknown): Promise<unknown> {
  const { Query } = prefix.client.constructor as unknown as { Query: PgQueryClass };
  if (!classes.has(Query)) classes.set(Query, derive(Query));
  const Prefixed = classes.get(Query) as ReturnType<typeof derive>;
  return new Promise((resolve, reject) => {
    const callback: Callback = (error, result) => (error ? reject(error) : resolve(result));
    prefix.client.query(new Prefixed(prefix, text, values, callback));
  });
}

function derive(
  Query: PgQueryClass,
): new (prefix: Prefix, text: string, values: unknown, callback: Callback) => PgQuery {
  return class extends Query {
    /** A tracer that adds comments replaces any query without a name by a plain copy. */
    readonly name = '';
    private unanswered: number;

    constructor(
      private readonly prefix: Prefix,
      text: string,
      values: unknown,
      callback: Callback,
    ) {
      super(text, values, callback);
      this.unanswered = prefix.statements.length;
    }

    override submit(wire: PgWire): unknown {
      const { client, statements } = this.prefix;
      wire.stream.cork();
      try {
        for (const statement of statements) writeStatement(client, wire, statement, false);
        return super.submit(wire);
      } finally {
        wire.stream.uncork();
      }
    }

    override handleDataRow(message: unknown): void {
      if (this.unanswered === 0) super.handleDataRow(message);
    }

    override handleCommandComplete(message: unknown, wire: PgWire): void {
      if (this.unanswered === 0) super.handleCommandComplete(message, wire);
      else this.unanswered--;
    }

    override handleError(error: Error, wire: PgWire): void {
      if (this.unanswered > 0) {
        forgetPrepared(this.prefix.client);
        this.prefix.onFailure();
        // The server now skips all up to a Sync, and a query without parameters sends none.
        if ('severity' in error && !this.requiresPreparation()) wire.sync();
      }
      super.handleError(error, wire);
    }
  };
}
