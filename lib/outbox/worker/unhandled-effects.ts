import { Injectable, Logger } from '@nestjs/common';
import { MoreThan } from 'typeorm';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { Database } from '../../core/database/database.js';

const OVERDUE_MINUTES = 2;

/** Warns of effects that no process takes, as after a mistyped name. */
@Injectable()
export class UnhandledEffects {
  private readonly logger = new Logger('Idempotency');
  private warnedOf = new Set<string>();

  constructor(
    private readonly database: Database,
    private readonly tables: LedgerTables,
  ) {}

  /** Warns once of each name, until its effects are taken. `served` has the names of this process. */
  async check(served: { has(name: string): boolean }): Promise<void> {
    const overdue = new Set<string>();
    for (let name = await this.nameAfter(''); name; name = await this.nameAfter(name)) {
      const found =
        (await this.findOverdue(name, 'dueAt')) ??
        (await this.findOverdue(name, 'settledCallDueAt'));
      if (found !== undefined && !served.has(found)) overdue.add(found);
    }
    for (const name of overdue) {
      if (this.warnedOf.has(name)) continue;
      this.logger.warn(
        `An effect "${name}" has been due for over ${OVERDUE_MINUTES} minutes, and no handler has ` +
          `taken it. Check its name, and that a process with @EffectHandler('${name}') is dispatching.`,
      );
    }
    this.warnedOf = overdue;
  }

  /** One step along the index, where `DISTINCT` would read every effect that is kept. */
  private async nameAfter(previous: string): Promise<string | undefined> {
    const query = this.tables.all.effects
      .select(['name'])
      .where({ name: MoreThan(previous) })
      .orderBy('effect.name');
    const [row] = await this.database.background.select(query.limit(1));
    return row?.name as string | undefined;
  }

  /** Gives the name as it is stored, since MySQL's `=` ignores case. */
  private async findOverdue(
    name: string,
    column: 'dueAt' | 'settledCallDueAt',
  ): Promise<string | undefined> {
    const query = this.tables.all.effects
      .select(['name'])
      .where({ name })
      .andWhere(`effect.${column} <= ${this.database.nowSql} - ${OVERDUE_MINUTES * 60_000}`)
      .orderBy(`effect.${column}`);
    const [row] = await this.database.background.select(query.limit(1));
    return row?.name as string | undefined;
  }
}
