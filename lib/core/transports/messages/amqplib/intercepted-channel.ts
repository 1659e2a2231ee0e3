export type AckAction = 'ack' | 'reject' | 'requeue';

export interface RabbitMessage {
  properties: { headers?: Record<string, unknown>; replyTo?: string };
}

export interface Channel {
  ack(message: RabbitMessage, allUpTo?: boolean): void;
  nack(message: RabbitMessage, allUpTo?: boolean, requeue?: boolean): void;
  reject(message: RabbitMessage, requeue?: boolean): void;
}

export interface InterceptedChannel {
  /**
   * Nest does not say whether it consumes with `noAck`, and the broker closes such a channel on the
   * first ack. So nothing is sent until the app has acked, or has set `manualAck`.
   */
  isManual: boolean;
  warned: boolean;
  send(message: RabbitMessage, action: AckAction): void;
}

const channels = new WeakMap<Channel, InterceptedChannel>();

/**
 * Replaces the channel's own methods, since filters and Nest itself also ack through them. An ack
 * for which `deferredOf` has nothing goes straight to the broker.
 */
export function interceptChannel(
  channel: Channel,
  deferredOf: (message: RabbitMessage) => { request(action: AckAction): void } | undefined,
): InterceptedChannel {
  const known = channels.get(channel);
  if (known) return known;

  const ack = channel.ack.bind(channel);
  const nack = channel.nack.bind(channel);
  const reject = channel.reject.bind(channel);
  const state: InterceptedChannel = {
    isManual: false,
    warned: false,
    // Not a nack: from RabbitMQ 4.3 on, only a reject counts towards a queue's delivery limit.
    send: (message, action) =>
      action === 'ack' ? ack(message) : reject(message, action === 'requeue'),
  };
  const divert = (message: RabbitMessage, action: AckAction, pass: () => void): void => {
    state.isManual = true;
    const deferred = deferredOf(message);
    if (deferred) deferred.request(action);
    else pass();
  };
  const declined = (requeue?: boolean): AckAction => (requeue === false ? 'reject' : 'requeue');

  channel.ack = (message, all) => divert(message, 'ack', () => ack(message, all));
  channel.nack = (message, all, requeue) =>
    divert(message, declined(requeue), () => nack(message, all, requeue));
  channel.reject = (message, requeue) =>
    divert(message, declined(requeue), () => reject(message, requeue));
  channels.set(channel, state);
  return state;
}
