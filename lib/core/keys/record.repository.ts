import { Injectable } from '@nestjs/common';
import { isAscii } from 'node:buffer';
import { In, IsNull, MoreThan, Not, type QueryRunner } from 'typeorm';
import { Database } from '../database/database.js';
import { join, raw, sql, unionOf, type Row, type Sql } from '../dialects/sql.js';
import { insertTemplate, StatementTemplate } from '../dialects/statement-template.js';
import type { Table } from '../dialects/table.js';
import type { Delivery, StoredResponse } from '../operation/delivery.js';
import { tagOf } from '../../protocol/identity.js';
import { callerKeyOf, type Key } from './caller-key.js';
import { IdempotencyRecord } from './idempotency-record.entity.js';
import { Keyring } from './keyring.js';
import { originHashesOf, type StoredOrigin } from './stored-origin.js';
import { SWEEP_TIMEOUT, type Sweepable } from './sweeper.js';

const ERASE_BATCH = 1000;
/** A longer response would hold up every claim that shares its connection. */
const MAX_CLAIM_BYTES = 16 * 1024;
/** Escaping can make text seven times as long, and MariaDB limits a statement to 16 MiB. */
const MAX_TEXT_BYTES = 1024 * 1024;

/**
 * Records outlive a release, so this shape is fixed for good. ASCII is the same in every
 * connection's character set; any other body, or a large one, is stored as base64.
 */
interface ResponseColumn {
  headers: StoredResponse['headers'];
  text?: string;
  base64?: string;
  /** Only format 2 wrote it. */
  origin?: string;
}

export interface FoundRecord extends IdempotencyRecord {
  readonly expired: boolean;
}

type NewRecord = Omit<IdempotencyRecord, 'expiresAt'> & { window: number };

/** Stores records. The methods that return `Sql` are for an attempt, which sends it itself. */
@Injectable()
export class RecordRepository implements Sweepable {
  private readonly table: Table<IdempotencyRecord>;
  private readonly selectSmall: Sql;
  private readonly selectById: StatementTemplate<{ id: string }>;
  private readonly insertOne: StatementTemplate<NewRecord>;
  private readonly deleteIfExpired: StatementTemplate<{ id: string }>;

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
  ) {
    const { nowSql } = database;
    const table = (this.table = database.table(IdempotencyRecord, 'record'));
    const select = table.select().addSelect(nowSql, 'now');
    const { dialect } = database;
    const isLarge = dialect.render(dialect.isLongerThan(table.column.response, MAX_CLAIM_BYTES));
    const others = table.selectable.filter((property) => property !== 'response');
    const small = table
      .select(others)
      .addSelect(nowSql, 'now')
      .addSelect(`CASE WHEN ${isLarge} THEN 1 END`, 'large')
      .addSelect(`CASE WHEN NOT (${isLarge}) THEN ${table.selection('response')} END`, 'response');
    this.selectSmall = raw(small.getQuery());
    this.selectById = new StatementTemplate(select.where('record.id = :id').getQuery());
    this.insertOne = insertTemplate(table, { expiresAt: () => `${nowSql} + :window` });
    this.deleteIfExpired = new StatementTemplate(
      table.delete().where(`id = :id AND expiresAt <= ${nowSql}`).getQuery(),
    );
  }

  select(id: string): Sql {
    return this.selectById.with({ id });
  }

  selectAny(ids: readonly string[]): Sql {
    return unionOf(ids.map((id) => this.select(id)));
  }

  /** Leaves a large response out. Read such a row again with `select`. */
  selectForClaims(ids: readonly string[]): Sql {
    return sql`${this.selectSmall} WHERE ${this.database.dialect.isAnyOf(this.table.column.id, ids)}`;
  }

  isLarge(row: Row): boolean {
    return Number(row.large) === 1;
  }

  isExpired({ expiresAt, now }: Row): boolean {
    return Number(expiresAt) <= Number(now);
  }

  /** The first that is live, or else one that has expired. */
  read(rows: Row[] = []): FoundRecord | undefined {
    const row = rows.find((each) => !this.isExpired(each)) ?? rows[0];
    const [record] = this.table.read(row && [row]);
    return record && Object.assign(record, { expired: this.isExpired(row as Row) });
  }

  insert(
    id: string,
    delivery: Delivery,
    response: StoredResponse,
    state: IdempotencyRecord['state'],
  ): Sql {
    const { status, headers, body } = response;
    const column: ResponseColumn =
      body.length <= MAX_TEXT_BYTES && isAscii(body)
        ? { headers, text: body.toString('latin1') }
        : { headers, base64: body.toString('base64') };
    const callerKey = callerKeyOf(delivery);
    const fingerprint = this.keyring.fingerprint(delivery.digest, callerKey);
    return this.insertOne.with({
      id,
      accountTag: tagOf(delivery.account),
      fingerprint,
      state,
      status,
      response: response.isTooLarge
        ? null
        : this.keyring.seal(column, associatedDataOf({ id, status, fingerprint }), callerKey),
      originHashes: originHashesOf(delivery, callerKey),
      window: delivery.operation.window,
    });
  }

  /** Keeps a live record that another attempt has written since, so that our insert fails. */
  deleteExpired(id: string): Sql {
    return this.deleteIfExpired.with({ id });
  }

  /** `undefined` if it is erased or cannot be decrypted. */
  responseOf(record: IdempotencyRecord, callerKey: Key): StoredResponse | undefined {
    const column = this.columnOf(record, callerKey);
    if (!column?.headers) return undefined;
    const { headers, text, base64 = '' } = column;
    const body = text === undefined ? Buffer.from(base64, 'base64') : Buffer.from(text, 'latin1');
    return { status: record.status, headers, body };
  }

  originOf(record: IdempotencyRecord): StoredOrigin {
    const { originHashes } = record;
    return originHashes
      ? { originHashes }
      : { originHashes, origin: this.columnOf(record)?.origin };
  }

  /** Scans by primary key: an index on the account would slow every request for this rare call. */
  async eraseResponses(account: string): Promise<number> {
    const { database, table } = this;
    const ofAccount = { accountTag: tagOf(account), response: Not(IsNull()) };
    let erased = 0;
    for (let after = ''; ;) {
      const batch = table
        .select(['id'])
        .where({ id: MoreThan(after), ...ofAccount })
        .orderBy('record.id')
        .limit(ERASE_BATCH);
      const ids = (await database.select(batch)).map(({ id }) => String(id));
      if (ids.length === 0) return erased;
      await database.execute(table.update({ response: null }).where({ id: In(ids) }));
      erased += ids.length;
      after = ids.at(-1) ?? after;
    }
  }

  /** Uses no transaction: if the process froze inside one, it would block these keys meanwhile. */
  sweep(limit: number): Promise<number> {
    const work = (runner?: QueryRunner): Promise<number> => this.deleteBatch(limit, runner);
    return this.database.background.withoutTransaction(work, SWEEP_TIMEOUT);
  }

  private async deleteBatch(limit: number, runner?: QueryRunner): Promise<number> {
    const { database, table } = this;
    const batch = table
      .select(['id'])
      .where(`record.expiresAt <= ${database.nowSql}`)
      .orderBy('record.expiresAt')
      .limit(limit);
    const ids = (await database.select(batch, runner)).map(({ id }) => String(id));
    if (ids.length === 0) return 0;

    // Expiry is checked again, since an attempt may have replaced one of them with a live record.
    const { id, expiresAt } = table.column;
    const stillExpired = sql`${id} IN (${join(ids)}) AND ${expiresAt} <= ${database.dialect.now}`;
    // A delete builder cannot force an index on MySQL, which two sweepers need to avoid a deadlock.
    await database.query(database.dialect.deleteBatch(table.name, stillExpired, id), runner);
    return ids.length;
  }

  private columnOf(record: IdempotencyRecord, callerKey?: Key): ResponseColumn | undefined {
    const { fingerprint, response } = record;
    if (typeof response !== 'object' || response === null) return undefined;
    if (this.keyring.impliesEncryption(fingerprint) && !('sealed' in response)) return undefined;
    return this.keyring.open<ResponseColumn>(response, associatedDataOf(record), callerKey);
  }
}

/** A response is encrypted together with these, so it cannot be decrypted if one is changed. */
function associatedDataOf(
  record: Pick<IdempotencyRecord, 'id' | 'status' | 'fingerprint'>,
): string {
  return `${record.id} ${record.status} ${record.fingerprint}`;
}
