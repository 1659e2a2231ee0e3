import { Injectable, Logger, type ExecutionContext } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observable } from 'rxjs';
import { accountOf } from '../../delivery/account.js';
import type { HeaderFields } from '../../delivery/header-fields.js';
import { keyOf } from '../../delivery/key.js';
import { valueFields } from '../../delivery/value-fields.js';
import { Attempts } from '../../attempt/attempts.js';
import { statusOfError } from '../../attempt/ending.js';
import { Executor, type ExecuteOptions } from '../../attempt/executor.js';
import type { Call, Transport } from '../../attempt/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { Delivery } from '../../operation/delivery.js';
import type { Operation } from '../../operation/operation.js';
import type { IdempotencyProblemCode } from '../../../protocol/problems.js';
import { isEventHandler } from '../nest/handler-metadata.js';
import { DeferredAck } from './deferred-ack.js';
import type { AckAction } from './amqplib/intercepted-channel.js';
import { emitReply, Invocation, type InvocationResult } from '../invocation.js';
import type { Reply } from '../stored-reply.js';
import { isGrpcMetadata, restoreGrpcMetadata } from './grpc-errors.js';
import { KafkaEvent } from './kafka-event.js';
import { headersOf } from './message-headers.js';

/** Stored with the record. After a restart, only this shows that a replayed message must be acked. */
const MANUAL_ACK = 'manual-ack';

/** Statuses of a message that was refused before its handler, and would be again on every redelivery. */
const PERMANENT_REFUSALS = [400, 410, 422, 423];

interface Patience extends ExecuteOptions {
  /** It waits for the running attempt of its key: if that fails, nobody sends it again. */
  readonly waitsForDuplicate: boolean;
}

/** `@MessagePattern` and `@EventPattern`. The options' `request` is the message's payload. */
@Injectable()
export class MessageTransport implements Transport {
  private readonly logger = new Logger('Idempotency');

  constructor(
    private readonly executor: Executor,
    private readonly attempts: Attempts,
  ) {}

  intercept(call: Call): Observable<unknown> {
    return emitReply(() => this.serve(call));
  }

  private async serve(call: Call): Promise<Reply> {
    const { operation, context } = call;
    const rpcContext = context.switchToRpc().getContext<unknown>();
    const kafkaEvent = KafkaEvent.from(rpcContext, isEventHandler(context.getHandler()));
    const isEvent = kafkaEvent !== undefined || isEventHandler(context.getHandler());
    const ack = DeferredAck.defer(rpcContext, () => this.attempts.current() !== undefined);

    const result = await this.deliver(call, ack, {
      waitsForDuplicate: isEvent || ack !== undefined,
      // Only Kafka delivers an event again at no cost. RabbitMQ counts that towards its limit.
      waitsForRoom: isEvent && !kafkaEvent,
    }).catch((error: unknown): InvocationResult => ({
      reply: { error },
      isAnswered: false,
      handlerEntered: false,
    }));
    if (operation.manualAck || result.headers?.[MANUAL_ACK]) ack?.markManual();
    ack?.finish(ackActionFor(result, operation, ack));

    const error = errorOf(result);
    if (isGrpcMetadata(rpcContext)) restoreGrpcMetadata(error, rpcContext);
    if (kafkaEvent && failsForGood(result) && this.passes(kafkaEvent, operation, error)) {
      // Early Nest 10 takes a stream with no value for a failure, and would deliver the event again.
      return { values: [undefined] };
    }
    if (isEvent && error instanceof IdempotencyError) {
      // An event has no reply, so nobody else would see this error.
      this.logger.error(`An event of "${operation.name}" got ${error.code}: ${error.message}`);
    }
    return result.reply;
  }

  /** Kafka delivers a failed event again before any other of its partition, without end. */
  private passes(event: KafkaEvent, operation: Operation, error: unknown): boolean {
    const isOwn = error instanceof IdempotencyError;
    // The app's filters get one look at an error of the app's, since they may dead-letter the event.
    if (!isOwn && event.failsForFirstTime(operation)) return false;
    const reason = isOwn ? `${error.code}: ${error.message}` : `status ${statusOfError(error)}.`;
    this.logger.error(
      `An event of "${operation.name}" at ${event.position} was passed, since it got ${reason}`,
    );
    return true;
  }

  private async deliver(
    call: Call,
    ack: DeferredAck | undefined,
    { waitsForDuplicate, waitsForRoom }: Patience,
  ): Promise<InvocationResult> {
    const delivery = await this.deliveryOf(call).catch((error: unknown) =>
      this.executor.reportRejected(call.operation, error),
    );
    const deadline = performance.now() + call.operation.timeout;
    for (let pause = 50; ; pause = Math.min(pause * 2, 1000)) {
      const result = await new Invocation(call, {
        cancellation: () => (ack?.isDeclined ? 'The handler nacked the message' : undefined),
        headers: (): Record<string, string> => (ack?.isManual ? { [MANUAL_ACK]: 'true' } : {}),
      }).deliver(this.executor, delivery, { waitsForRoom });

      const isRunning = codeOf(result) === 'idempotency_key_in_progress';
      if (!waitsForDuplicate || !isRunning || result.handlerEntered) return result;
      if (performance.now() > deadline) return result;
      await sleep(pause);
    }
  }

  private async deliveryOf({ operation, context }: Call): Promise<Delivery> {
    const rpc = context.switchToRpc();
    const payload = rpc.getData<unknown>();
    const headers = headersOf(rpc.getContext());
    const key = keyIn(operation, payload, context, headers);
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
      ...valueFields(operation, payload, payload, headers, context),
    };
  }
}

function keyIn(
  operation: Operation,
  payload: unknown,
  context: ExecutionContext,
  headers: HeaderFields,
): string | undefined {
  try {
    return keyOf({ ...operation, required: false }, payload, context, headers);
  } catch (error) {
    // No pipe has checked the payload yet, so `event.order.id` may meet one that has no order.
    if (error instanceof TypeError) return undefined;
    throw error;
  }
}

function errorOf({ reply }: InvocationResult): unknown {
  return 'error' in reply ? reply.error : undefined;
}

function codeOf(result: InvocationResult): IdempotencyProblemCode | undefined {
  const error = errorOf(result);
  return error instanceof IdempotencyError ? error.code : undefined;
}

function ackActionFor(
  result: InvocationResult,
  operation: Operation,
  { message }: DeferredAck,
): AckAction {
  if (result.isAnswered) {
    if (!('error' in result.reply)) return 'ack';
    // An error that only a spent key has recorded leaves work half done, which somebody must see.
    const isAnAnswer = operation.record(statusOfError(errorOf(result)));
    return isAnAnswer ? 'ack' : 'reject';
  }
  // Its sender gets the error, and must not find that the request took effect later after all.
  if (message.properties.replyTo) return 'reject';
  return failsForGood(result) ? 'reject' : 'requeue';
}

/** Whether every redelivery would get the same error. */
function failsForGood(result: InvocationResult): boolean {
  const { reply, isAnswered, handlerEntered } = result;
  if (!('error' in reply)) return false;
  if (isAnswered || codeOf(result) === 'idempotency_interrupted') return true;
  return !handlerEntered && PERMANENT_REFUSALS.includes(statusOfError(reply.error));
}
