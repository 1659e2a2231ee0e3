import { Logger } from '@nestjs/common';
import { hasMethod } from '../has-method.js';

/** How long a failed message stays put: the app's filters get their turn, and it does not spin. */
const REQUEUE_AFTER = 1000;

const logger = new Logger('Idempotency');

/** From weakest to strongest, for a message that several handlers share. */
const FATES = ['ack', 'reject', 'requeue'] as const;

export type Fate = (typeof FATES)[number];

export interface RabbitMessage {
  properties: { headers?: Record<string, unknown>; replyTo?: string };
}

interface Channel {
  ack(message: RabbitMessage, allUpTo?: boolean): void;
  nack(message: RabbitMessage, allUpTo?: boolean, requeue?: boolean): void;
  reject(message: RabbitMessage, requeue?: boolean): void;
}

interface ChannelState {
  /**
   * Nest does not say whether it consumes with `noAck`, and the broker closes such a channel on the
   * first ack. So nothing is sent until something has shown that it does not.
   */
  isManual: boolean;
  warned: boolean;
  send(message: RabbitMessage, fate: Fate): void;
}

const channels = new WeakMap<Channel, ChannelState>();
const messages = new WeakMap<RabbitMessage, Acknowledgement>();

/** Holds back what the app tells RabbitMQ about one message until its attempt has ended. */
export class Acknowledgement {
  private holders = 0;
  private asked?: Fate;
  private due: Fate = 'ack';
  private isSent = false;

  /** `undefined` unless `rpcContext` is RabbitMQ's. Each call needs its `release`. */
  static hold(rpcContext: unknown, isInAttempt: () => boolean): Acknowledgement | undefined {
    if (!hasMethod(rpcContext, 'getChannelRef') || !hasMethod(rpcContext, 'getMessage')) return;
    const channel = rpcContext.getChannelRef() as Channel;
    const message = rpcContext.getMessage() as RabbitMessage;
    const held = messages.get(message) ?? new Acknowledgement(message, watch(channel), isInAttempt);
    messages.set(message, held);
    held.holders++;
    return held;
  }

  private constructor(
    readonly message: RabbitMessage,
    private readonly channel: ChannelState,
    private readonly isInAttempt: () => boolean,
  ) {}

  get isManual(): boolean {
    return this.channel.isManual;
  }

  /** The handler has nacked or rejected the message. */
  get isDeclined(): boolean {
    return this.asked !== undefined && this.asked !== 'ack';
  }

  markManual(): void {
    this.channel.isManual = true;
  }

  ask(fate: Fate): void {
    if (this.holders > 0) this.asked = strongest(this.asked ?? fate, fate);
    // A filter may have its say. A handler that has outlived its attempt may not.
    else if (!this.isInAttempt()) this.send(fate);
  }

  /** The handler's own nack overrides `fate`. Its ack does not, since its writes may be undone. */
  release(fate: Fate): void {
    this.due = strongest(this.due, fate);
    if (--this.holders > 0) return;
    const due = this.isDeclined ? (this.asked as Fate) : this.due;
    if (due === 'ack') this.send(due);
    else setTimeout(() => this.send(due), REQUEUE_AFTER).unref();
  }

  private send(fate: Fate): void {
    // The broker closes the channel on a second word about one message.
    if (this.isSent) return;
    if (!this.channel.isManual) return this.warnOnce();
    this.isSent = true;
    try {
      this.channel.send(this.message, fate);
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

/** On the channel itself: filters, and Nest too, settle messages past any context of the call. */
function watch(channel: Channel): ChannelState {
  const known = channels.get(channel);
  if (known) return known;

  const ack = channel.ack.bind(channel);
  const nack = channel.nack.bind(channel);
  const reject = channel.reject.bind(channel);
  const state: ChannelState = {
    isManual: false,
    warned: false,
    send: (message, fate) =>
      fate === 'ack' ? ack(message) : nack(message, false, fate === 'requeue'),
  };
  const divert = (message: RabbitMessage, fate: Fate, pass: () => void): void => {
    state.isManual = true;
    const held = messages.get(message);
    if (held) held.ask(fate);
    else pass();
  };
  const declined = (requeue?: boolean): Fate => (requeue === false ? 'reject' : 'requeue');

  channel.ack = (message, all) => divert(message, 'ack', () => ack(message, all));
  channel.nack = (message, all, requeue) =>
    divert(message, declined(requeue), () => nack(message, all, requeue));
  channel.reject = (message, requeue) =>
    divert(message, declined(requeue), () => reject(message, requeue));
  channels.set(channel, state);
  return state;
}

function strongest(a: Fate, b: Fate): Fate {
  return FATES.indexOf(a) > FATES.indexOf(b) ? a : b;
}
