import type { Operation } from '../../operation/operation.js';
import { hasMethod } from '../has-method.js';

interface KafkaMessage {
  topic: string;
  partition: number;
  offset: string;
  headers?: Record<string, unknown>;
}

/** For each operation, the offset that failed last in each partition. */
const lastFailures = new WeakMap<Operation, Map<string, string>>();

/** A Kafka message that gets no reply. If its handler fails, it is delivered again. */
export class KafkaEvent {
  /** Nest also treats a message for a `@MessagePattern` as an event, unless it says where to reply. */
  static from(rpcContext: unknown, hasEventHandler: boolean): KafkaEvent | undefined {
    if (!hasMethod(rpcContext, 'getPartition') || !hasMethod(rpcContext, 'getMessage')) return;
    const message = rpcContext.getMessage() as KafkaMessage;
    const wantsReply = message.headers?.kafka_correlationId && message.headers.kafka_replyTopic;
    return hasEventHandler || !wantsReply ? new KafkaEvent(message) : undefined;
  }

  private constructor(private readonly message: KafkaMessage) {}

  /** Enough to find the event again. */
  get position(): string {
    return `${this.partition}, offset ${this.message.offset}`;
  }

  private get partition(): string {
    return `topic ${this.message.topic}, partition ${this.message.partition}`;
  }

  /** Notes the failure, so that it answers `false` when the event is delivered again. */
  failsForFirstTime(operation: Operation): boolean {
    const offsets = lastFailures.get(operation) ?? new Map<string, string>();
    const isFirst = offsets.get(this.partition) !== this.message.offset;
    lastFailures.set(operation, offsets.set(this.partition, this.message.offset));
    return isFirst;
  }
}
