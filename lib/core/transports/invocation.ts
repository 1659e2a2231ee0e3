import { concatMap, defer, from, Subscription, tap, type Observable } from 'rxjs';
import type { Outcome } from '../attempt/outcome.js';
import { classifyEnding, statusOfError, type Abandoned, type Ending } from '../attempt/ending.js';
import type { ExecuteOptions, Executor } from '../attempt/executor.js';
import type { Call } from '../attempt/transport.js';
import { IdempotencyError } from '../idempotency.error.js';
import type { Delivery, StoredResponse } from '../operation/delivery.js';
import type { OperationStatus } from '../../protocol/status.js';
import type { Attempt } from '../attempt/attempt.js';
import { loadExclusions } from './class-transformer/excluded-properties.js';
import { readReply, ReplyWriter, type Reply } from './stored-reply.js';
import type { InstanceCodec } from './stored-value.js';

export interface InvocationHooks {
  /** Turns each value into the one to store. With it, the first reply has the handler's own values. */
  prepare?(value: unknown): Promise<unknown>;
  codec?: InstanceCodec;
  /** Why the handler wants its work undone, if it does. */
  cancellation?(): string | undefined;
  /** Headers to store with the reply. */
  headers?(): StoredResponse['headers'];
}

export interface InvocationResult {
  readonly reply: Reply;
  /** The key has its answer, from this delivery or an earlier one. */
  readonly isAnswered: boolean;
  readonly handlerEntered: boolean;
  /** The stored headers, on a replay. */
  readonly headers?: StoredResponse['headers'];
}

/**
 * One delivery to a handler that answers with values, not bytes. Unless a hook prepares them, the
 * first reply is read back from its stored form too, so that a replay cannot differ from it.
 */
export class Invocation {
  private readonly pipeline = new Subscription();
  private readonly writer: ReplyWriter;
  private readonly ownValues: unknown[] = [];
  private thrown?: { error: unknown };
  private recorded?: StoredResponse;

  constructor(
    private readonly call: Omit<Call, 'context'>,
    private readonly hooks: InvocationHooks = {},
  ) {
    this.writer = new ReplyWriter(call.operation.maxResponseBytes, hooks.codec);
  }

  async deliver(
    executor: Executor,
    delivery: Delivery | undefined,
    options?: ExecuteOptions,
  ): Promise<InvocationResult> {
    await loadExclusions();
    const outcome = await executor
      .execute(this.call.operation, delivery, (attempt) => this.work(attempt), options)
      .finally(() => this.pipeline.unsubscribe());
    return {
      reply: await this.replyFor(outcome),
      isAnswered:
        outcome.kind === 'rolled_back' ? outcome.recorded === true : outcome.kind !== 'refused',
      handlerEntered: this.call.handler.attempt?.handlerEntered ?? false,
      headers: outcome.kind === 'replayed' ? outcome.response.headers : undefined,
    };
  }

  private async work(attempt: Attempt): Promise<Ending> {
    this.call.handler.start(attempt);
    try {
      await this.collect(attempt);
    } catch (error) {
      return this.unstorable(error);
    }
    const { thrown } = this;
    return classifyEnding(this.call.handler, {
      status: thrown ? statusOfError(thrown.error) : 200,
      isError: thrown !== undefined,
      thrown,
      cancellation: this.hooks.cancellation?.(),
      toStored: (status) => this.toStored(status),
    });
  }

  private collect(attempt: Attempt): Promise<void> {
    const { prepare } = this.hooks;
    const values = defer(() => this.call.next.handle()).pipe(
      tap((value) => prepare && this.ownValues.push(value)),
    );
    return new Promise((resolve, reject) => {
      const end = (): void => {
        this.call.handler.onPipelineEnd();
        resolve();
      };
      const subscription = attempt.run(() =>
        (prepare ? values.pipe(concatMap(prepare)) : values).subscribe({
          next: (value) => {
            try {
              this.writer.add(value);
            } catch (error) {
              reject(error);
            }
          },
          error: (error: unknown) => {
            this.thrown = { error };
            end();
          },
          complete: end,
        }),
      );
      this.pipeline.add(subscription);
    });
  }

  private toStored(status: number): StoredResponse | Abandoned {
    try {
      if (this.thrown) this.writer.fail(this.thrown.error);
      return (this.recorded = this.writer.response(status, this.hooks.headers?.()));
    } catch (error) {
      return this.unstorable(error);
    }
  }

  private unstorable(error: unknown): Abandoned {
    this.thrown = { error };
    return { kind: 'abandoned' };
  }

  private async replyFor(outcome: Outcome): Promise<Reply> {
    switch (outcome.kind) {
      case 'replayed':
        return readReply(outcome.response, this.hooks.codec);
      case 'reconciled':
        return { error: reconciled(outcome.status) };
      case 'refused':
        return { error: outcome.error };
      default: {
        if (this.hooks.prepare && !this.thrown) return { values: this.ownValues };
        if (!this.recorded) return this.thrown ?? readReply(this.writer.response(200));
        const reply = await readReply(this.recorded);
        if ('error' in reply) {
          const cause = { value: this.thrown?.error, configurable: true, writable: true };
          Object.defineProperty(reply.error, 'cause', cause);
        }
        return reply;
      }
    }
  }
}

export function valuesOf(reply: Reply): unknown[] {
  if ('error' in reply) throw reply.error;
  return reply.values;
}

/** Nothing is emitted before the attempt has ended, and unsubscribing does not end it. */
export function emitReply(serve: () => Promise<Reply>): Observable<unknown> {
  return defer(serve).pipe(concatMap((reply) => from(valuesOf(reply))));
}

function reconciled(status: OperationStatus): IdempotencyError {
  return new IdempotencyError(
    'idempotency_key_expired',
    `This key's result has expired. Its operation is ${status.state}, and was not run again.`,
    status,
  );
}
