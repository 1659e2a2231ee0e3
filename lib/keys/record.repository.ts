import { Injectable } from '@nestjs/common';
import { isAscii } from 'node:buffer';
import { Database } from '../storage/database.js';
import { join, sql, type Row, type Sql } from '../database/sql.js';
import type { Table } from '../database/table.js';
import type { Delivery, StoredResponse } from '../operation/delivery.js';
import { tagOf } from '../protocol/identity.js';
import { IdempotencyRecord } from './idempotency-record.entity.js';
import { Keyring } from './keyring.js';
import type { Sweepable } from './sweeper.js';

const ERASE_BATCH = 1000;
/** Escaping can make text seven times as long, and MariaDB takes 16 MiB to a statement. */
const MAX_TEXT_BYTES = 1024 * 1024;

/**
 * Records outlive a release, so this shape is fixed for good. ASCII is the same in every
 * connection's character set; any other body, or a large one, is stored as base64.
 */
interface ResponseColumn {
  headers: StoredResponse['headers'];
  text?: string;
  base64?: string;
}

export interface FoundRecord extends IdempotencyRecord {
  readonly expired: boolean;
}

/** Gives the statements that an attempt sends on its own connection, and runs the others. */
@Injectable()
export class RecordRepository implements Sweepable {
  private readonly table: Table<IdempotencyRecord>;
  private readonly isExpired: Sql;
  private readonly selectWhere: Sql;
  private readonly byId: Sql;

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
  ) {
    this.table = database.table(IdempotencyRecord);
    this.isExpired = sql`${this.table.column.expiresAt} <= ${database.dialect.now}`;
    const { selection, name, column } = this.table;
    this.selectWhere = sql`SELECT ${selection}, ${database.dialect.now} AS now FROM ${name} WHERE`;
    this.byId = sql`${this.selectWhere} ${column.id} = ${null}`;
  }

  select(id: string): Sql {
    return this.byId.with([id]);
  }

  selectAny(ids: readonly string[]): Sql {
    return sql`${this.selectWhere} ${this.database.dialect.isAnyOf(this.table.column.id, ids)}`;
  }

  read([row]: Row[] = []): FoundRecord | undefined {
    if (!row) return undefined;
    const record = this.table.read(row);
    return Object.assign(record, { expired: record.expiresAt <= Number(row.now) });
  }

  insert(id: string, delivery: Delivery, response: StoredResponse, failed: boolean): Sql {
    const { status, headers, body } = response;
    const column: ResponseColumn =
      body.length <= MAX_TEXT_BYTES && isAscii(body)
        ? { headers, text: body.toString('latin1') }
        : { headers, base64: body.toString('base64') };
    const fingerprint = this.keyring.fingerprint(delivery.digest);
    return this.table.insert({
      id,
      accountTag: tagOf(delivery.account),
      fingerprint,
      state: failed ? 'failed' : 'completed',
      status,
      response: this.keyring.seal(column, bindingOf({ id, status, fingerprint })),
      expiresAt: sql`${this.database.dialect.now} + ${delivery.operation.window}`,
    });
  }

  /** Spares a record that a rival has written since, so that the insert which follows fails. */
  deleteExpired(id: string): Sql {
    return this.table.delete(sql`${this.table.column.id} = ${id} AND ${this.isExpired}`);
  }

  /** `undefined` if it is erased or cannot be decrypted. */
  responseOf(record: IdempotencyRecord): StoredResponse | undefined {
    const { status, fingerprint, response } = record;
    if (typeof response !== 'object' || response === null) return undefined;
    if (this.keyring.isKeyed(fingerprint) && !('sealed' in response)) return undefined;
    const column = this.keyring.open<ResponseColumn>(response, bindingOf(record));
    if (!column?.headers) return undefined;
    const { headers, text, base64 = '' } = column;
    const body = text === undefined ? Buffer.from(base64, 'base64') : Buffer.from(text, 'latin1');
    return { status, headers, body };
  }

  /** Walks the primary key: an index on the account would tax every request for a rare call. */
  async eraseResponses(account: string): Promise<number> {
    const { name, column } = this.table;
    let erased = 0;
    for (let after = ''; ;) {
      const rows = await this.database.query(
        sql`SELECT ${column.id} AS id FROM ${name} WHERE ${column.id} > ${after}
          AND ${column.accountTag} = ${tagOf(account)} AND ${column.response} IS NOT NULL
          ORDER BY ${column.id} LIMIT ${ERASE_BATCH}`,
      );
      const ids = rows.map(({ id }) => String(id));
      if (ids.length === 0) return erased;
      await this.database.query(
        this.table.update({ response: null }, sql`${column.id} IN (${join(ids)})`),
      );
      erased += ids.length;
      after = ids.at(-1) ?? after;
    }
  }

  /** In no transaction: a sweeper that froze in one would hold its keys for as long as it did. */
  async sweep(limit: number): Promise<number> {
    const { name, column } = this.table;
    const rows = await this.database.query(
      sql`SELECT ${column.id} AS id FROM ${name} WHERE ${this.isExpired}
        ORDER BY ${column.expiresAt} LIMIT ${limit}`,
    );
    if (rows.length === 0) return 0;
    const ids = join(rows.map(({ id }) => String(id)));
    // Asked again, since an attempt may have replaced one of them with a live record by now.
    const stillExpired = sql`${column.id} IN (${ids}) AND ${this.isExpired}`;
    await this.database.query(this.database.dialect.deleteBatch(name, stillExpired, column.id));
    return rows.length;
  }
}

/** An encrypted response opens only beside these, so none of them can be changed or swapped. */
function bindingOf(record: Pick<IdempotencyRecord, 'id' | 'status' | 'fingerprint'>): string {
  return `${record.id} ${record.status} ${record.fingerprint}`;
}
