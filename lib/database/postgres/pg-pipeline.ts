import { StatementError } from '../session.js';
import type { Row, Sql } from '../sql.js';
import { bindAndExecute } from './pg-messages.js';
import { queryAsText, type ParsingClient } from './pg-unparsed.js';

/** The parts of `pg`'s client and wire connection that a pipeline uses. */
export interface PgClient extends Pick<ParsingClient, 'native'> {
  processID?: number;
  pipeline?: boolean;
  connection?: {
    stream: { destroy(): void };
    on(event: 'commandComplete', listener: (message: { text: string }) => void): void;
  };
  query(query: { submit(wire: PgWire): unknown }): void;
  on(event: 'error', listener: () => void): void;
  end(): Promise<void>;
}

export interface PgWire {
  stream: { cork(): void; uncork(): void; write(bytes: string, encoding: 'latin1'): void };
  close(message: { type: 'S'; name: string }): void;
  parse(message: { name: string; text: string }): void;
  describe(message: { type: 'S'; name: string }): void;
  sync(): void;
}

interface PreparedStatement {
  readonly name: string;
  /** The names of its columns, once the server has described them. */
  columns?: string[];
}

/** Past this many, a connection prepares no more. A statement's text can vary with its data. */
const MAX_PREPARED = 100;

/** What each direct connection has prepared, by text. Behind a pooler, no name stays ours. */
const preparedBy = new WeakMap<PgClient, Map<string, PreparedStatement>>();

const numbered = (position: number): string => `$${position}`;

export function renderPostgres(statement: Sql): string {
  return statement.text(numbered);
}

/** pg-native and pg's own pipeline mode accept no custom query. */
export function canPipeline(client: PgClient): boolean {
  return client.connection !== undefined && !client.pipeline;
}

/** Whether the client is known to have a server process to itself. */
export function isDirect(client: PgClient): boolean {
  return preparedBy.has(client);
}

/** A pooler announces a process id of its own making, which tells it from a server. */
export function noteBackend(client: PgClient, backend: number): void {
  if (backend !== client.processID || isDirect(client) || !canPipeline(client)) return;
  preparedBy.set(client, new Map());
  client.connection?.on('commandComplete', ({ text }) => {
    if (text === 'DISCARD ALL' || text === 'DEALLOCATE ALL') forgetPrepared(client);
  });
}

/** After an error too: which statements the server had prepared before it stopped is not known. */
export function forgetPrepared(client: PgClient): void {
  preparedBy.get(client)?.clear();
}

export function sever(client: PgClient): void {
  // Ending the client first keeps the pool from handing it out again.
  client.end().catch(() => undefined);
  client.connection?.stream.destroy();
}

export class PipelineError extends StatementError {
  readonly code: string;

  constructor(
    cause: unknown,
    /** The statement that failed. */
    readonly statement?: Sql,
  ) {
    const { code = '', severity } = cause as { code?: string; severity?: string };
    // Classes 08, 57, 58 and XX speak of the connection or the server, not of the statement.
    const isOfConnection = severity === undefined || /^(?:08|57|58|XX)/.test(code);
    super(cause, isOfConnection ? 'unknown' : 'rejected');
    this.code = code;
  }
}

/**
 * Sends statements in one round trip, each with its own parameters and its own snapshot. The server
 * skips the rest after an error. Values come back as text, whatever parsers the app has set.
 */
export function sendPipeline(client: PgClient, statements: readonly Sql[]): Promise<Row[][]> {
  if (!canPipeline(client)) return sendSingly(client, statements);
  return new Promise((resolve, reject) => {
    const results: Row[][] = [];
    client.query(
      new Pipeline(client, statements, results, (error) => {
        if (!error) return resolve(results);
        forgetPrepared(client);
        reject(new PipelineError(error, statements[results.length]));
      }),
    );
  });
}

async function sendSingly(client: PgClient, statements: readonly Sql[]): Promise<Row[][]> {
  const results: Row[][] = [];
  for (const statement of statements) {
    try {
      results.push((await queryAsText(client, renderPostgres(statement), statement.values)).rows);
    } catch (error) {
      throw new PipelineError(error, statement);
    }
  }
  return results;
}

/** Writes the messages that run a statement. With `describes`, the server names its columns. */
export function writeStatement(
  client: PgClient,
  wire: PgWire,
  statement: Sql,
  describes: boolean,
): PreparedStatement {
  const text = renderPostgres(statement);
  const prepared = preparedBy.get(client)?.get(text) ?? prepare(client, wire, text);
  if (describes && !prepared.columns && text.startsWith('SELECT')) {
    wire.describe({ type: 'S', name: prepared.name });
  }
  wire.stream.write(bindAndExecute(prepared.name, statement.values), 'latin1');
  return prepared;
}

function prepare(client: PgClient, wire: PgWire, text: string): PreparedStatement {
  const known = preparedBy.get(client);
  const statement = { name: known && known.size < MAX_PREPARED ? `idempotency_${known.size}` : '' };
  if (statement.name) {
    known?.set(text, statement);
    wire.close({ type: 'S', name: statement.name });
  }
  wire.parse({ name: statement.name, text });
  return statement;
}

/** A custom query of the kind that `pg` accepts for cursors and streams. */
class Pipeline {
  /** A tracer that adds comments replaces any query without a name by a plain copy. */
  readonly name = '';
  private sent: PreparedStatement[] = [];
  private rows: Row[] = [];

  constructor(
    private readonly client: PgClient,
    private readonly statements: readonly Sql[],
    private readonly results: Row[][],
    /** `pg` wraps this property to clear its `query_timeout`, and a tracer to end its span. */
    readonly callback: (error?: Error) => void,
  ) {}

  /** A tracer waits for `callback` only in a query that has a text. It holds no value. */
  get text(): string {
    return this.statements.map(renderPostgres).join('; ');
  }

  submit(wire: PgWire): void {
    wire.stream.cork();
    this.sent = this.statements.map((each) => writeStatement(this.client, wire, each, true));
    wire.sync();
    wire.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: { name: string }[] }): void {
    this.current.columns = fields.map(({ name }) => name);
  }

  handleDataRow({ fields: values }: { fields: (string | null)[] }): void {
    const row: Row = {};
    this.current.columns?.forEach((name, index) => (row[name] = values[index]));
    this.rows.push(row);
  }

  handleCommandComplete(): void {
    this.results.push(this.rows);
    this.rows = [];
  }

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    this.callback();
  }

  private get current(): PreparedStatement {
    return this.sent[this.results.length] as PreparedStatement;
  }
}
