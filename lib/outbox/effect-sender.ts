import { Injectable, Logger } from '@nestjs/common';
import { Keyring } from '../keys/keyring.js';
import type { IdempotencyEffect } from '../ledger/entities/effect.entity.js';
import type { Effect, EffectLookup } from './effect-handler.decorator.js';
import type { Finding } from './effect-machine.js';
import { effectErrorKindOf } from './effect.errors.js';
import type { Handler } from './handler.registry.js';
import { openPayload } from './payload.js';
import { storableReference } from './reference.js';

const LOOKUP_STATES: readonly unknown[] = ['confirmed', 'absent', 'failed'];

/** Calls the app's handler, and turns its answer or error into a finding. It never rejects. */
@Injectable()
export class EffectSender {
  private readonly logger = new Logger('Idempotency');

  constructor(private readonly keyring: Keyring) {}

  /** `timeLeft` counts from the lease, so a worker that was frozen past it sends nothing. */
  async send(
    step: 'deliver' | 'lookup',
    stored: IdempotencyEffect,
    handler: Handler,
    timeLeft: number,
  ): Promise<Finding> {
    const untried: Finding = { state: step === 'deliver' ? 'not-sent' : 'unknown' };
    if (timeLeft <= 0) return untried;
    const payload = openPayload(this.keyring, stored.id, stored.payload);
    if (payload === undefined) {
      this.logger.error(
        `Effect "${handler.name}" cannot be decrypted. Is its secret still in "encryption.keys"?`,
      );
      return untried;
    }

    const abort = new AbortController();
    const effect: Effect = { key: stored.id, name: handler.name, payload, signal: abort.signal };
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => {
        const reason = new DOMException(`Effect "${handler.name}" timed out.`, 'TimeoutError');
        reject(reason);
        abort.abort(reason);
      }, timeLeft);
    });
    try {
      return await Promise.race([timeout, call(step, handler, effect)]);
    } catch (error) {
      const kind = step === 'deliver' ? effectErrorKindOf(error) : undefined;
      if (kind) return { state: kind === 'refused' ? 'failed' : 'not-sent' };
      // Only the error's name is logged, since its message may quote the payload.
      this.logger.warn(
        `${step}() of effect "${handler.name}" gave no answer: ${(error as Error | undefined)?.name}`,
      );
      return { state: 'unknown' };
    } finally {
      clearTimeout(timer);
    }
  }
}

async function call(
  step: 'deliver' | 'lookup',
  { provider }: Handler,
  effect: Effect,
): Promise<Finding> {
  if (step === 'deliver') {
    const answer: Pick<EffectLookup, 'reference'> | undefined = await provider.deliver(effect);
    return { state: 'confirmed', reference: storableReference(answer?.reference) };
  }
  const answer = await provider.lookup?.(effect);
  const state = answer && LOOKUP_STATES.includes(answer.state) ? answer.state : 'unknown';
  return { state, reference: storableReference(answer?.reference) };
}
