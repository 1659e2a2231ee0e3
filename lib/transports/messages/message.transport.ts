import { Injectable, Logger } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observable } from 'rxjs';
import { accountOf, keyOf, valueFields } from '../../execution/delivery-fields.js';
import { statusOfError } from '../../execution/ending.js';
import { Executor } from '../../execution/executor.js';
import type { Call, Transport } from '../../execution/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { Delivery } from '../../operation/delivery.js';
import { AmbientTransaction } from '../../transaction/ambient-transaction.js';
import { isEventHandler } from '../nest/handler-metadata.js';
import { DeferredAck } from './deferred-ack.js';
import type { AckAction } from './amqplib/intercepted-channel.js';
import { emitReply, Invocation, type InvocationResult } from '../invocation.js';
import type { Reply } from '../stored-reply.js';
import { headersOf } from './message-headers.js';

/** Stored with the record. After a restart, only this shows that a replayed message must be acked. */
const MANUAL_ACK = 'manual-ack';

/** Statuses of a message that was refused before its handler, and would be again on every redelivery. */
const PERMANENT_REFUSALS = [400, 410, 422, 423];

/** `@MessagePattern` and `@EventPattern`. The options' `request` is the message's payload. */
@Injectable()
export class MessageTransport implements Transport {
  private readonly logger = new Logger('Idempotency');

  constructor(
    private readonly executor: Executor,
    private readonly ambient: AmbientTransaction,
  ) {}

  intercept(call: Call): Observable<unknown> {
    return emitReply(() => this.serve(call));
  }

  private async serve(call: Call): Promise<Reply> {
    const { operation, context } = call;
    const isEvent = isEventHandler(context.getHandler());
    const ack = DeferredAck.defer(
      context.switchToRpc().getContext(),
      () => this.ambient.current() !== undefined,
    );

    const result = await this.deliver(call, ack, isEvent || ack !== undefined).catch(
      (error: unknown): InvocationResult => ({
        reply: { error },
        isAnswered: false,
        handlerEntered: false,
      }),
    );
    if (operation.manualAck || result.headers?.[MANUAL_ACK]) ack?.markManual();
    ack?.finish(ackActionFor(result, ack));

    const error = errorOf(result);
    if (isEvent && error instanceof IdempotencyError) {
      // An event has no reply, so nobody else would see this error.
      this.logger.error(`An event of "${operation.name}" got ${error.code}: ${error.message}`);
    }
    return result.reply;
  }

  /** With `waits`, a duplicate waits for the running attempt: if that fails, nobody sends it again. */
  private async deliver(
    call: Call,
    ack: DeferredAck | undefined,
    waits: boolean,
  ): Promise<InvocationResult> {
    const delivery = await this.deliveryOf(call).catch((error: unknown) =>
      this.executor.turnAway(call.operation, error),
    );
    const deadline = performance.now() + call.operation.timeout;
    for (let pause = 50; ; pause = Math.min(pause * 2, 1000)) {
      const result = await new Invocation(call, {
        cancellation: () => (ack?.isDeclined ? 'The handler nacked the message' : undefined),
        headers: (): Record<string, string> => (ack?.isManual ? { [MANUAL_ACK]: 'true' } : {}),
      }).deliver(this.executor, delivery);

      const error = errorOf(result);
      const isRunning =
        error instanceof IdempotencyError && error.code === 'idempotency_key_in_progress';
      if (!waits || !isRunning || result.handlerEntered) return result;
      if (performance.now() > deadline) return result;
      await sleep(pause);
    }
  }

  private async deliveryOf({ operation, context }: Call): Promise<Delivery> {
    const rpc = context.switchToRpc();
    const payload = rpc.getData<unknown>();
    const headers = headersOf(rpc.getContext());
    const key = keyOf({ ...operation, required: false }, payload, context, headers);
    if (key === undefined) {
      throw new IdempotencyError(
        'idempotency_key_required',
        `This message has no key, so it was not handled. Send the ${operation.header} header, or ` +
          `have the "key" option of @Idempotent find one in the payload.`,
      );
    }
    return {
      key,
      account: await accountOf(operation, payload, context),
      ...valueFields(operation, payload, payload, headers),
    };
  }
}

function errorOf({ reply }: InvocationResult): unknown {
  return 'error' in reply ? reply.error : undefined;
}

function ackActionFor(result: InvocationResult, { message }: DeferredAck): AckAction {
  if (result.isAnswered) return 'ack';
  // Its sender gets the error, and must not find that the request took effect later after all.
  if (message.properties.replyTo) return 'reject';
  const isPermanent =
    !result.handlerEntered && PERMANENT_REFUSALS.includes(statusOfError(errorOf(result)));
  return isPermanent ? 'reject' : 'requeue';
}
