import { Injectable } from '@nestjs/common';
import {
  EffectHandler,
  EffectNotSentError,
  EffectOutbox,
  EffectRefusedError,
} from 'nestjs-typeorm-idempotency';
import { CENTURY } from './sales.js';

/** While it is `faulty`, each effect meets the fate that its payload names. */
@Injectable()
export class Provider {
  faulty = false;
  readonly deliveries: { name: string; key: string; payload: unknown }[] = [];
  readonly outcomes: { key: string; payload: unknown; state: string; reason?: string }[] = [];

  deliver({ name, key, payload }) {
    this.deliveries.push({ name, key, payload });
    const fate = this.faulty && payload.fate;
    if (fate === 'unsent') throw new EffectNotSentError();
    if (fate === 'lost') throw new Error('The reply was lost.');
    if (fate === 'declined' || fate === 'untold') throw new EffectRefusedError('No funds, Zoë');
    return { reference: `${name}-${payload.order}` };
  }

  settled({ key, payload }, { state, reason }) {
    if (this.faulty && payload.fate === 'untold') throw new Error('A bug.');
    this.outcomes.push({ key, payload, state, reason });
  }
}

/** It never gives up, so what fails is still due when the app stops. */
@EffectHandler('charge', {
  authority: 'payments',
  window: CENTURY,
  maxTries: 10_000,
  backoff: { initial: 500, max: 500 },
})
class Charge {
  constructor(
    private readonly provider: Provider,
    private readonly effects: EffectOutbox,
  ) {}

  async deliver(effect) {
    return this.provider.deliver(effect);
  }

  async settled(effect, outcome) {
    this.provider.settled(effect, outcome);
    const { order, ship } = effect.payload;
    if (ship) await this.effects.enqueue('ship', { order, fate: 'unsent' });
  }
}

@EffectHandler('ship', {
  authority: 'carrier',
  window: 0,
  maxTries: 10_000,
  backoff: { initial: 500, max: 500 },
})
class Ship {
  constructor(private readonly provider: Provider) {}

  async deliver(effect) {
    return this.provider.deliver(effect);
  }
}

/** Its provider recognizes no key, so what is lost waits for a person. */
@EffectHandler('payout', { authority: 'bank', window: 0, maxTries: 1 })
class Payout {
  constructor(private readonly provider: Provider) {}

  async deliver(effect) {
    return this.provider.deliver(effect);
  }

  settled(effect, outcome) {
    this.provider.settled(effect, outcome);
  }
}

export const effectProviders = [Provider, Charge, Ship, Payout];
