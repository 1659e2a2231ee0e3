import { Injectable } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import { Database } from '../../core/database/database.js';

const VALID_FOR = 1000;

/** The database's time for new effects, without a statement for each of them under load. */
@Injectable()
export class RecentTime {
  private latest?: { time: number; readAt: number };

  constructor(private readonly database: Database) {}

  /** It can be behind by one round trip, so a delay, which must not end early, asks for `exact`. */
  async now(exact: boolean, transaction?: QueryRunner): Promise<number> {
    const { latest } = this;
    const elapsed = performance.now() - (latest?.readAt ?? -Infinity);
    if (latest && elapsed < VALID_FOR && !exact) return latest.time + Math.floor(elapsed) - 1;
    const time = await this.database.now(transaction);
    this.latest = { time, readAt: performance.now() };
    return time;
  }
}
