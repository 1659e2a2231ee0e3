// The part of the fixture that charges by an effect, and ships by another.
import { Inject } from '@nestjs/common';
import { EffectHandler, EffectOutbox } from 'nestjs-typeorm-idempotency';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { checkpoint } from '../support/fixture.js';
import { type ChargeRequest, TIMEOUT } from './payments.js';

/** No unique constraint: nothing but the module keeps a settlement to one row. */
@Entity('settlement')
export class Settlement {
  @PrimaryGeneratedColumn() id!: number;
  @Column() instruction!: string;
}

export const EFFECT_OPTIONS = {
  timeout: TIMEOUT,
  absentAfter: '1s',
  maxTries: 1000,
  backoff: { initial: 50, max: 1000 },
};

export async function sendCharge(provider: string, charge: ChargeRequest, signal: AbortSignal) {
  const deadline = performance.timeOrigin + performance.now() + TIMEOUT;
  const body = JSON.stringify({ ...charge, deadline });
  await (await fetch(provider, { method: 'POST', body, signal })).text();
}

export async function findCharge(provider: string, instruction: string, signal: AbortSignal) {
  const found = await (await fetch(`${provider}/${instruction}`, { signal })).json();
  return found ? { state: 'confirmed', reference: instruction } : { state: 'absent' };
}

export function effectHandlers(provider: string) {
  class Step {
    constructor(
      @Inject(DataSource) private readonly dataSource: DataSource,
      @Inject(EffectOutbox) private readonly effects: EffectOutbox,
    ) {}

    async deliver({ key, name, payload: instruction, signal }) {
      await sendCharge(provider, { instruction, ...(name === 'ship' && { key }) }, signal);
      return { reference: instruction };
    }

    lookup({ payload, signal }) {
      return findCharge(provider, payload, signal);
    }

    async settled({ name, payload: instruction }) {
      await this.dataSource.getRepository(Settlement).save({ instruction });
      if (name === 'charge') await this.effects.enqueue('ship', `${instruction}-ship`);
      await checkpoint(`settling ${instruction}`);
    }
  }

  /** Its provider does not know a repeated key, so any resend would show in the books. */
  @EffectHandler('charge', { ...EFFECT_OPTIONS, authority: 'provider', window: 0 })
  class Charge extends Step {}

  @EffectHandler('ship', { ...EFFECT_OPTIONS, authority: 'carrier', window: '24h' })
  class Ship extends Step {}

  return [Charge, Ship];
}
