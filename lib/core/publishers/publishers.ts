import {
  Injectable,
  Logger,
  type BeforeApplicationShutdown,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { AsyncResource } from 'node:async_hooks';
import { types } from 'node:util';
import { from, isObservable, mergeMap } from 'rxjs';
import type { Attempt } from '../attempt/attempt.js';
import { Attempts } from '../attempt/attempts.js';
import { Shutdown } from '../attempt/shutdown.js';
import { currentContext } from '../transaction/context.js';
import type { TrackedRequest } from '../transaction/tracked-request.js';
import { Overrides } from '../transaction/typeorm/overrides.js';
import { bullQueue } from './bull/bull.publisher.js';
import { bullmqFlowProducer, bullmqQueue } from './bullmq/bullmq.publisher.js';
import { clientProxy } from './client-proxy.publisher.js';
import type { HeldCall, Publisher } from './publisher.js';

const PUBLISHERS = [bullmqQueue, bullmqFlowProducer, bullQueue, clientProxy] as Publisher[];

/** Of `@Client()`. It is written out, since an app may not have @nestjs/microservices. */
const CLIENT_METADATA = 'microservices:is_client_instance';

/** Holds back what the app's queues and clients publish after an attempt's first write, until its commit. */
@Injectable()
export class Publishers implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  private readonly logger = new Logger('Idempotency');
  private readonly overrides = new Overrides();
  /** Nest may run the hook twice, and assign a `@Client()` only in between. */
  private readonly patched = new WeakSet<object>();
  /** The end of each attempt's sends, which go one after the other to keep their order. */
  private readonly sending = new Map<Attempt, Promise<void>>();

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly attempts: Attempts,
    private readonly shutdown: Shutdown,
  ) {}

  onModuleInit(): void {
    for (const instance of this.injectedInstances()) {
      // Not the instance itself, which may be a proxy that throws outside a request.
      const prototype = (Object.getPrototypeOf(instance) ?? {}) as object;
      const publisher = PUBLISHERS.find(({ signature }) =>
        signature.every((name) => name in prototype),
      );
      if (publisher) this.patch(instance, publisher);
    }
  }

  /** Queues and clients close in the next phase. */
  async beforeApplicationShutdown(): Promise<void> {
    await this.shutdown.beforeApplicationShutdown();
    await Promise.all(this.sending.values());
  }

  onApplicationShutdown(): void {
    this.overrides.restore();
  }

  private injectedInstances(): Set<object> {
    const wrappers = [...this.discovery.getProviders(), ...this.discovery.getControllers()];
    const instances = wrappers.map(({ instance }) => instance as unknown).filter(isObject);
    return new Set([...instances, ...instances.flatMap(declaredClients)]);
  }

  private patch(instance: object, publisher: Publisher): void {
    if (this.patched.has(instance)) return;
    this.patched.add(instance);
    for (const [name, hold] of Object.entries(publisher.methods)) {
      const method = Reflect.get(instance, name) as ((...args: unknown[]) => unknown) | undefined;
      if (!method) continue;
      const original = method.bind(instance);
      this.overrides.set(instance, name, (...args: never[]) => {
        const attempt = this.attempts.current();
        const request = currentContext()?.request;
        const held = (): HeldCall => hold(instance, original as never, ...args);
        if (attempt?.isAmbient && attempt.hasUncommittedWrites) {
          return this.sendAfterCommit(attempt, held());
        }
        return request?.mustWait ? sendAfterOthers(request, held()) : original(...args);
      });
    }
  }

  private sendAfterCommit(attempt: Attempt, call: HeldCall): unknown {
    // The caller's context has the trace that the job or event belongs to.
    const send = AsyncResource.bind(call.send);
    this.attempts.attach({
      afterCommit: () => this.send(attempt, { ...call, send }),
      afterUnknown: () =>
        this.logger.error(
          `An attempt of "${attempt.operation.name}" may have committed, but that was not ` +
            `confirmed, so its job or event for ${call.target} was not sent.`,
        ),
    });
    return call.result;
  }

  private send(attempt: Attempt, { target, send }: HeldCall): Promise<void> {
    const sent: Promise<void> = Promise.resolve(this.sending.get(attempt))
      .then(send)
      .catch((error: unknown) => {
        const { name } = attempt.operation;
        this.logger.error(
          `An attempt of "${name}" has committed, but its job or event for ${target} could not be ` +
            `sent, and is lost: ${String(error)}`,
        );
      })
      .then(() => {
        if (this.sending.get(attempt) === sent) this.sending.delete(attempt);
      });
    this.sending.set(attempt, sent);
    return sent;
  }
}

/** Through a shared queue, the caller's own write may be in the attempt of another request. */
function sendAfterOthers(request: TrackedRequest, { result, send }: HeldCall): unknown {
  const sent = request.waitForOthers().then(send);
  if (!isObservable(result)) return Promise.all([result, sent]).then(([value]) => value);
  // Like Nest's own Observable, it may have no subscriber.
  sent.catch(() => undefined);
  return from(sent).pipe(mergeMap(() => result));
}

function declaredClients(instance: object): object[] {
  if (types.isProxy(instance)) return [];
  return Object.keys(instance)
    .filter((name) => Reflect.getMetadata(CLIENT_METADATA, instance, name))
    .map((name) => Reflect.get(instance, name) as unknown)
    .filter(isObject);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
