import { Logger } from '@nestjs/common';
import { hasMethod } from '../has-method.js';
import {
  interceptChannel,
  type AckAction,
  type Channel,
  type InterceptedChannel,
  type RabbitMessage,
} from './amqplib/intercepted-channel.js';

/** The pause before a failed message is rejected, so that filters can act and it is not retried at once. */
const REQUEUE_AFTER = 1000;

const logger = new Logger('Idempotency');

/** From weakest to strongest, for a message that several handlers share. */
const ACTIONS: readonly AckAction[] = ['ack', 'reject', 'requeue'];

const messages = new WeakMap<RabbitMessage, DeferredAck>();

/** Defers the ack or nack of one RabbitMQ message until its attempt has ended. */
export class DeferredAck {
  private runningHandlers = 0;
  private requested?: AckAction;
  private due: AckAction = 'ack';
  private isSent = false;

  /** `undefined` unless `rpcContext` is RabbitMQ's. Each call needs its `finish`. */
  static defer(rpcContext: unknown, isInAttempt: () => boolean): DeferredAck | undefined {
    if (!hasMethod(rpcContext, 'getChannelRef') || !hasMethod(rpcContext, 'getMessage')) return;
    const channel = rpcContext.getChannelRef() as Channel;
    const message = rpcContext.getMessage() as RabbitMessage;
    const intercepted = interceptChannel(channel, (each) => messages.get(each));
    const ack = messages.get(message) ?? new DeferredAck(message, intercepted, isInAttempt);
    messages.set(message, ack);
    ack.runningHandlers++;
    return ack;
  }

  private constructor(
    readonly message: RabbitMessage,
    private readonly channel: InterceptedChannel,
    private readonly isInAttempt: () => boolean,
  ) {}

  get isManual(): boolean {
    return this.channel.isManual;
  }

  /** The handler has nacked or rejected the message. */
  get isDeclined(): boolean {
    return this.requested !== undefined && this.requested !== 'ack';
  }

  markManual(): void {
    this.channel.isManual = true;
  }

  request(action: AckAction): void {
    if (this.runningHandlers > 0) this.requested = strongest(this.requested ?? action, action);
    // After the attempt, a filter may still decide. A handler that has timed out may not.
    else if (!this.isInAttempt()) this.send(action);
  }

  /** The handler's own nack overrides `action`. Its ack does not, since its writes may be undone. */
  finish(action: AckAction): void {
    this.due = strongest(this.due, action);
    if (--this.runningHandlers > 0) return;
    const due = this.isDeclined ? (this.requested as AckAction) : this.due;
    if (due === 'ack') this.send(due);
    else setTimeout(() => this.send(due), REQUEUE_AFTER).unref();
  }

  private send(action: AckAction): void {
    // The broker closes the channel if one message is acked or nacked twice.
    if (this.isSent) return;
    if (!this.channel.isManual) return this.warnOnce();
    this.isSent = true;
    try {
      this.channel.send(this.message, action);
    } catch (error) {
      logger.warn(`RabbitMQ will deliver a message again: ${(error as Error).message}`);
    }
  }

  private warnOnce(): void {
    if (this.channel.warned) return;
    this.channel.warned = true;
    logger.warn(
      `A RabbitMQ message was neither acked nor requeued. With "noAck: true", Nest's default, a ` +
        `failure or a crash loses it. Set "noAck: false" on the transport, and "manualAck: true" ` +
        `on IdempotencyModule.`,
    );
  }
}

function strongest(a: AckAction, b: AckAction): AckAction {
  return ACTIONS.indexOf(a) > ACTIONS.indexOf(b) ? a : b;
}
