import { Injectable } from '@nestjs/common';
import { Database } from '../../storage/database.js';
import { sql } from '../../database/sql.js';
import type { Sweepable } from '../../keys/sweeper.js';
import { EntryRepository } from './entry.repository.js';
import { HorizonRepository } from './horizon.repository.js';
import { LedgerTables } from './ledger-tables.js';

/** Forgets settled entries past their retention, and stops vouching for their time in the same commit. */
@Injectable()
export class LedgerSweep implements Sweepable {
  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
    private readonly entries: EntryRepository,
    private readonly horizons: HorizonRepository,
  ) {}

  async sweep(limit: number): Promise<number> {
    if (!this.tables.exist) return 0;
    const { entries } = this.tables.all;
    const { sweepAt } = entries.column;
    const { now, skipLocked } = this.database.dialect;

    return this.database.transaction(async (transaction) => {
      // Sweepers take turns. On MySQL a delete also waits for rows that it does not name, so two
      // that had each locked a batch would deadlock.
      await this.horizons.lockAll(transaction);
      const rows = await transaction.query(
        entries.select(sql`${sweepAt} <= ${now} ORDER BY ${sweepAt} LIMIT ${limit} ${skipLocked}`),
      );
      if (rows.length === 0) return 0;
      const swept = rows.map((row) => entries.read(row));

      for (const operation of new Set(swept.map((entry) => entry.operation))) {
        const times = swept.flatMap((entry) =>
          entry.operation === operation ? entry.acceptedAt : [],
        );
        await this.horizons.advance(transaction, operation, Math.max(...times) + 1);
      }
      for (const statement of this.entries.deletes(swept.map(({ id }) => id))) {
        await transaction.query(statement);
      }
      return swept.length;
    });
  }
}
