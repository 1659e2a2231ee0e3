import { Injectable, Logger } from '@nestjs/common';
import { StatementError } from '../../core/dialects/session.js';
import { Keyring } from '../../core/keys/keyring.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { Effect, EffectLookup } from '../api/effect-handler.decorator.js';
import type { Finding } from '../machine/effect-machine.js';
import { EffectTraces } from './effect-traces.js';
import {
  EffectNotSentError,
  effectErrorKindOf,
  type EffectRefusedError,
} from '../api/effect.errors.js';
import { retryAfterOf } from '../api/retry-after.js';
import { describeWithoutMessage } from './error-frames.js';
import type { Handler } from './handler.registry.js';
import { openPayload } from '../storage/payload.js';
import { storableReference } from '../storage/reference.js';

type Method = 'deliver' | 'lookup' | 'settled';

const LOOKUP_STATES: readonly unknown[] = ['confirmed', 'absent', 'failed'];

/** Calls the methods of the app's handler. */
@Injectable()
export class EffectSender {
  private readonly logger = new Logger('Idempotency');

  constructor(
    private readonly keyring: Keyring,
    private readonly traces: EffectTraces,
  ) {}

  /**
   * Turns the handler's answer or error into a finding, and never rejects. `timeLeft` counts from
   * the lease, so a worker that was frozen past it sends nothing.
   */
  async send(
    step: 'deliver' | 'lookup',
    stored: IdempotencyEffect,
    handler: Handler,
    timeLeft: number,
  ): Promise<Finding> {
    if (timeLeft <= 0) return { state: step === 'deliver' ? 'not-sent' : 'unknown' };
    try {
      const isInDoubt = stored.state === 'unknown';
      return await this.invoke(step, stored, timeLeft, (effect) =>
        call(step, handler, { ...effect, isInDoubt }),
      );
    } catch (error) {
      const kind = step === 'deliver' ? effectErrorKindOf(error) : undefined;
      if (kind === 'refused') {
        const { message, reference } = error as EffectRefusedError;
        this.logger.log(describeFailure(step, stored, handler, 'was refused', error));
        return { state: 'failed', reason: message, reference: storableReference(reference) };
      }
      if (kind === 'not-sent') {
        const retryAfter = retryAfterOf((error as EffectNotSentError).retryAfter, handler.name);
        this.logger.warn(describeFailure(step, stored, handler, 'was not sent', error));
        return { state: 'not-sent', retryAfter };
      }
      this.logger.warn(describeFailure(step, stored, handler, 'gave no answer', error));
      return { state: 'unknown', isError: true };
    }
  }

  /** Runs `work` in the effect's trace, and rejects once `timeout` has passed. */
  async invoke<T>(
    method: Method,
    { id: key, name, payload: sealed }: IdempotencyEffect,
    timeout: number,
    work: (effect: Effect) => Promise<T>,
  ): Promise<T> {
    const contents = openPayload(this.keyring, key, sealed);
    if (!contents) {
      this.logger.error(
        `Effect "${name}" cannot be decrypted. Is its secret still in "encryption.keys"?`,
      );
      throw new EffectNotSentError();
    }

    const abort = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const timedOut = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => {
        const reason = new DOMException(`Effect "${name}" timed out.`, 'TimeoutError');
        reject(reason);
        abort.abort(reason);
      }, timeout);
    });
    const effect: Effect = { key, name, payload: contents.payload, signal: abort.signal };
    try {
      return await this.traces.resume(contents.trace, `idempotency ${method} ${name}`, () =>
        Promise.race([timedOut, work(effect)]),
      );
    } finally {
      clearTimeout(timer);
    }
  }
}

/** The log line of a try that has failed. It holds nothing of the payload. */
export function describeFailure(
  method: Method,
  { id, name }: IdempotencyEffect,
  { provider, declaredAt }: Handler,
  result: string,
  error: unknown,
): string {
  // The module's own statements fail with messages that quote nothing of the app's.
  const cause = error instanceof StatementError ? error.message : describeWithoutMessage(error);
  const place = `${provider.constructor.name}.${method} (${declaredAt ?? 'unknown file'})`;
  return `${method}() of effect "${name}" with key ${id} ${result}: ${cause}\n    in ${place}`;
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
  return { state, reference: storableReference(answer?.reference), reason: answer?.reason };
}
