// The part of the fixture that charges by an effect, and ships by another.
import { Inject } from '@nestjs/common';
import { EffectHandler, EffectOutbox } from 'nestjs-typeorm-idempotency';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { checkpoint } from '../support/fixture.js';
import { TIMEOUT } from './payments.js';

/** No unique constraint: nothing but the module keeps a settlement to one row. */
@Entity('settlement')
export class Settlement {
  @PrimaryGeneratedColumn() id!: number;
  @Column() instruction!: string;
}

export function effectHandlers(provider: string) {
  // `absentAfter` outlasts a frozen process, which could otherwise send after a lookup.
  const options = {
    timeout: TIMEOUT,
    absentAfter: '10s',
    maxTries: 1000,
    backoff: { initial: 50, max: 1000 },
  };

  class Step {
    constructor(
      @Inject(DataSource) private readonly dataSource: DataSource,
      @Inject(EffectOutbox) private readonly effects: EffectOutbox,
    ) {}

    async deliver({ key, name, payload: instruction, signal }) {
      const body = JSON.stringify({ instruction, ...(name === 'ship' && { key }) });
      await (await fetch(provider, { method: 'POST', body, signal })).text();
      return { reference: instruction };
    }

    async lookup({ payload: instruction, signal }) {
      const found = await (await fetch(`${provider}/${instruction}`, { signal })).json();
      return found ? { state: 'confirmed', reference: instruction } : { state: 'absent' };
    }

    async settled({ name, payload: instruction }) {
      await this.dataSource.getRepository(Settlement).save({ instruction });
      if (name === 'charge') await this.effects.enqueue('ship', `${instruction}-ship`);
      await checkpoint(`settling ${instruction}`);
    }
  }

  /** Its provider does not know a repeated key, so any resend would show in the books. */
  @EffectHandler('charge', { ...options, authority: 'provider', window: 0 })
  class Charge extends Step {}

  @EffectHandler('ship', { ...options, authority: 'carrier', window: '24h' })
  class Ship extends Step {}

  return [Charge, Ship];
}
