import { Inject, Injectable, Logger } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observable } from 'rxjs';
import {
  accountOf,
  keyOf,
  valueFields,
  type HeaderFields,
} from '../../execution/delivery-fields.js';
import { statusOfError } from '../../execution/ending.js';
import { Executor } from '../../execution/executor.js';
import type { Call, Transport } from '../../execution/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import type { Delivery } from '../../operation/delivery.js';
import { HEADERS } from '../../protocol/headers.js';
import { AmbientTransaction } from '../../transaction/ambient-transaction.js';
import { Acknowledgement, type Fate } from './acknowledgement.js';
import { emitReply, Invocation, type Conclusion } from '../invocation.js';
import type { Reply } from '../stored-reply.js';
import { hasMethod } from '../has-method.js';

const HANDLER_TYPE = 'microservices:handler_type';
const EVENT_HANDLER = 2;

/** Tells a restarted consumer, whose handler has yet to run, that a replay needs its ack. */
const MANUAL_ACK = 'manual-ack';

/** Statuses of a message that was turned away unhandled, and would be on every redelivery. */
const HOPELESS = [400, 410, 422, 423];

/** `@MessagePattern` and `@EventPattern`. The options' `request` is the message's payload. */
@Injectable()
export class MessageTransport implements Transport {
  private readonly logger = new Logger('Idempotency');

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly executor: Executor,
    private readonly ambient: AmbientTransaction,
  ) {}

  intercept(call: Call): Observable<unknown> {
    return emitReply(() => this.serve(call));
  }

  private async serve(call: Call): Promise<Reply> {
    const { operation, context } = call;
    const isEvent = Reflect.getMetadata(HANDLER_TYPE, context.getHandler()) === EVENT_HANDLER;
    const ack = Acknowledgement.hold(
      context.switchToRpc().getContext(),
      () => this.ambient.current() !== undefined,
    );

    const conclusion = await this.deliver(call, ack, isEvent || ack !== undefined).catch(
      (error: unknown): Conclusion => ({
        reply: { error },
        isAnswered: false,
        handlerEntered: false,
      }),
    );
    if (operation.manualAck || conclusion.headers?.[MANUAL_ACK]) ack?.markManual();
    ack?.release(fateOf(conclusion, ack));

    const error = errorOf(conclusion);
    if (isEvent && error instanceof IdempotencyError) {
      // No sender waits to be told.
      this.logger.error(`An event of "${operation.name}" got ${error.code}: ${error.message}`);
    }
    return conclusion.reply;
  }

  /** `waits`: nobody would send this duplicate again if the attempt that is running failed. */
  private async deliver(
    call: Call,
    ack: Acknowledgement | undefined,
    waits: boolean,
  ): Promise<Conclusion> {
    const delivery = await this.deliveryOf(call, ack);
    const deadline = performance.now() + call.operation.timeout;
    for (let pause = 50; ; pause = Math.min(pause * 2, 1000)) {
      const conclusion = await new Invocation(call, {
        cancellation: () => (ack?.isDeclined ? 'The handler nacked the message' : undefined),
        headers: (): Record<string, string> => (ack?.isManual ? { [MANUAL_ACK]: 'true' } : {}),
      }).deliver(this.executor, delivery);

      const error = errorOf(conclusion);
      const isRunning =
        error instanceof IdempotencyError && error.code === 'idempotency_key_in_progress';
      if (!waits || !isRunning || conclusion.handlerEntered) return conclusion;
      if (performance.now() > deadline) return conclusion;
      await sleep(pause);
    }
  }

  private async deliveryOf({ operation, context }: Call, ack?: Acknowledgement): Promise<Delivery> {
    const rpc = context.switchToRpc();
    const payload = rpc.getData<unknown>();
    const headers = headersOf(rpc.getContext(), ack);
    const key = keyOf({ ...operation, required: false }, payload, context, headers);
    if (key === undefined) {
      throw new IdempotencyError(
        'idempotency_key_required',
        `This message has no key, so it was not handled. Send an ${HEADERS.key} header, or have ` +
          `the "key" option of @Idempotent find one in the payload.`,
      );
    }
    return {
      key,
      account: await accountOf(this.options, payload, context),
      ...valueFields(operation, payload, payload, headers),
    };
  }
}

function headersOf(rpcContext: unknown, ack?: Acknowledgement): HeaderFields {
  const given = ack
    ? ack.message.properties.headers
    : hasMethod(rpcContext, 'getMetadata') && rpcContext.getMetadata();
  const entries = Object.entries(given || {}).filter(([, value]) => value != null);
  // An object would read the same for every message, so it gets a spelling that no key has.
  const text = (value: unknown): string =>
    typeof value === 'object' && !Buffer.isBuffer(value) ? '' : String(value);
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), text(value)]));
}

function errorOf({ reply }: Conclusion): unknown {
  return 'error' in reply ? reply.error : undefined;
}

function fateOf(conclusion: Conclusion, { message }: Acknowledgement): Fate {
  if (conclusion.isAnswered) return 'ack';
  // Its sender gets the error, and must not find that the request took effect later after all.
  if (message.properties.replyTo) return 'reject';
  const isHopeless =
    !conclusion.handlerEntered && HOPELESS.includes(statusOfError(errorOf(conclusion)));
  return isHopeless ? 'reject' : 'requeue';
}
