// The part of the fixture that sends mails and updates, through a client that lives as long as the app.
import { setTimeout as sleep } from 'node:timers/promises';
import { EffectHandler, EffectNotSentError } from 'nestjs-typeorm-idempotency';
import { EFFECT_OPTIONS, findCharge, sendCharge } from './effects.fixture.js';

export function messageHandlers(provider: string) {
  class Client {
    private isOpen = false;

    onApplicationBootstrap() {
      this.isOpen = true;
    }

    onModuleDestroy() {
      this.isOpen = false;
    }

    async deliver({ payload: instruction, signal }) {
      if (!this.isOpen) throw new Error('The client is closed.');
      await sendCharge(provider, { instruction }, signal);
      return { reference: instruction };
    }
  }

  /** Nothing can settle a mail that is in doubt, so a try that a shutdown breaks is stranded. */
  @EffectHandler('mail', { ...EFFECT_OPTIONS, timeout: '30s', authority: 'mailer', window: 0 })
  class Mail extends Client {
    override async deliver(effect) {
      await sleep(300);
      return super.deliver(effect);
    }
  }

  /** Some tries fail, which lets a later update overtake unless its sequence holds it back. */
  @EffectHandler('update', { ...EFFECT_OPTIONS, authority: 'subscriber', window: 0 })
  class Update extends Client {
    private tries = 0;

    override async deliver(effect) {
      if (++this.tries % 7 === 0) throw new EffectNotSentError();
      return super.deliver(effect);
    }

    lookup({ payload, signal }) {
      return findCharge(provider, payload, signal);
    }
  }

  return [Mail, Update];
}
