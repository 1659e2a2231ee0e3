import { Inject } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import type { TestApp } from '../../support/app.js';
import { checkpoint } from '../../support/fixture.js';
import { handlerFor } from './handlers.js';

/** No unique constraint: nothing but the module keeps a settlement to one row. */
@Entity('progress')
export class Progress {
  @PrimaryGeneratedColumn() id!: number;
  @Column('varchar') order!: string;
  @Column('varchar') step!: string;
  @Column('text') outcome!: string;
}

/** What the next `settled` calls of an order do after their writes, in turn. */
export const mishaps = new Map<string, (() => unknown)[]>();

/** A handler that notes its outcome in a row, and enqueues `next` after a confirmation. */
export function stepHandler(
  provider: { url: string },
  { next, ...options }: Parameters<typeof handlerFor>[2] & { name: string; next?: string },
) {
  class Step extends handlerFor(provider, 'plain', options) {
    constructor(
      @InjectRepository(Progress) private readonly progress: Repository<Progress>,
      @Inject(EffectOutbox) private readonly effects: EffectOutbox,
    ) {
      super();
    }

    async settled({ name, payload: { order } }, outcome) {
      await checkpoint(`before settled ${order}`);
      await this.progress.manager.transaction(() =>
        this.progress.save({ order, step: name, outcome: JSON.stringify(outcome) }),
      );
      if (next && outcome.state === 'confirmed') {
        await this.effects.enqueue(next, { order: `${order}-${next}` });
      }
      await checkpoint(`inside settled ${order}`);
      await mishaps.get(order)?.shift()?.();
    }
  }
  return Step;
}

export async function outcomesOf(app: TestApp, order: string) {
  const rows = await app.dataSource.getRepository(Progress).findBy({ order });
  return rows.map(({ outcome }) => JSON.parse(outcome));
}
