import { join, sql, type Sql } from '../sql.js';
import { codeOf } from '../statement-text.js';
import { sendMysql, type MysqlConnection } from './mysql-connection.js';
import { accessOf, hasQuery, hasWrite, UNKNOWN_ACCESS, type RowAccess } from './row-access.js';

const READ_AGAIN_AFTER = 60_000;

const WORD = /[\w$\u0080-\uffff]+/g;
const VIEW_ACCESS: RowAccess = { takesLock: false, readsSnapshot: true };

interface Definition {
  readonly kind: 'view' | 'routine' | 'trigger';
  /** For a trigger, that of its table. */
  readonly name: string;
  /** `null` for a view, and where the server hides it from the app's user. */
  readonly body: string | null;
}

const definitionsIn = (database: Sql): Sql => sql`
  SELECT 'view' AS kind, table_name AS name, NULL AS body
    FROM information_schema.views WHERE table_schema = ${database}
  UNION ALL SELECT 'routine', routine_name, routine_definition
    FROM information_schema.routines WHERE routine_schema = ${database}
  UNION ALL SELECT 'trigger', event_object_table, action_statement
    FROM information_schema.triggers WHERE event_object_schema = ${database}`;

export const wordsOf = (text: string): string[] => text.toLowerCase().match(WORD) ?? [];

/**
 * The views, routines and triggers of the app's databases. A statement's text does not show what
 * they read or lock, and a locking clause does not reach into them.
 */
export class StoredCode {
  /** By the first word of each name. */
  private definitions = new Map<string, Definition[]>();
  private readAt = -Infinity;

  /** `otherDatabases` are those that entities name. The connection's own is always read. */
  constructor(private readonly otherDatabases: readonly string[]) {}

  /** Call it outside a transaction: on MySQL, a read of the catalog makes a snapshot. */
  async refresh(connection: MysqlConnection): Promise<void> {
    if (performance.now() < this.readAt + READ_AGAIN_AFTER) return;
    const databases = [sql`DATABASE()`, ...this.otherDatabases.map((name) => sql`${name}`)];
    const query = join(databases.map(definitionsIn), ' UNION ALL ');
    const definitions = await sendMysql<Definition[]>(connection, query);
    this.definitions = new Map();
    for (const definition of definitions) {
      const [word = ''] = wordsOf(definition.name);
      this.definitions.set(word, [...(this.definitions.get(word) ?? []), definition]);
    }
    this.readAt = performance.now();
  }

  /** What the stored code that a statement may run does, however deeply it is nested. */
  accessThrough(text: string, code: string, seen = new Set<Definition>()): RowAccess[] {
    const runsUnknownCode = /\bEXECUTE\s/i.test(code);
    if (runsUnknownCode || this.callsUnknownProcedure(text, code)) return [UNKNOWN_ACCESS];
    if (this.definitions.size === 0) return [];

    const applies = { routine: true, view: hasQuery(code), trigger: hasWrite(code) };
    const named = wordsOf(text).flatMap((word) => this.definitions.get(word) ?? []);
    return named.flatMap((definition) => {
      if (!applies[definition.kind] || seen.has(definition)) return [];
      seen.add(definition);
      return this.accessIn(definition, seen);
    });
  }

  private accessIn({ kind, body }: Definition, seen: Set<Definition>): RowAccess[] {
    if (!body) return [kind === 'view' ? VIEW_ACCESS : UNKNOWN_ACCESS];
    const code = codeOf(body, 'mysql');
    return [accessOf(code), ...this.accessThrough(body, code, seen)];
  }

  private callsUnknownProcedure(text: string, code: string): boolean {
    return [...code.matchAll(/\bCALL\b/gi)].some(({ index }) => {
      const [, name = ''] = wordsOf(text.slice(index));
      return !this.definitions.get(name)?.some(({ kind }) => kind === 'routine');
    });
  }
}
