import { Injectable } from '@nestjs/common';
import { DataSource, Entity, PrimaryColumn } from 'typeorm';
import { randomUUID } from 'node:crypto';

/** Longer than anyone will run these tests, so that no stored row expires. */
export const CENTURY = '36500d';

/** Each run of a handler leaves one. */
@Entity()
export class Sale {
  @PrimaryColumn('varchar', { length: 36 }) id: string;
}

@Injectable()
export class Sales {
  /** Also counts the runs that were rolled back. */
  runs = 0;

  constructor(private readonly dataSource: DataSource) {}

  async make() {
    this.runs++;
    const id = randomUUID();
    await this.dataSource.getRepository(Sale).insert({ id });
    return { id, label: 'Bücher 📚' };
  }
}
