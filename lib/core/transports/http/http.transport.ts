import { Inject, Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { defer, mergeMap, Observable, type Subscriber } from 'rxjs';
import { OperationRegistry } from '../../operation/operation.registry.js';
import { optionalAccountOf } from '../../delivery/account.js';
import { headerOf } from '../../delivery/header-fields.js';
import { Executor } from '../../attempt/executor.js';
import type { Call, Transport } from '../../attempt/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import { problemFor, responseFor } from './answers.js';
import { addFastifyHooks } from './fastify/hooks.js';
import { HttpExchange } from './http-exchange.js';
import { receiveDelivery } from './http-delivery.js';
import { requestForOptions, type HttpRequest } from './request-content.js';
import { RouteMounter } from './routes/route-mounter.js';
import { statusUrlOf } from './routes/status-url.js';

@Injectable()
export class HttpTransport implements Transport, OnModuleInit {
  private readonly logger = new Logger('Idempotency');
  private hooked = false;

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly executor: Executor,
    private readonly adapterHost: HttpAdapterHost,
    private readonly mounter: RouteMounter,
    private readonly operations: OperationRegistry,
  ) {
    // Added this early, our hooks run before the app's. A testing module gets its adapter only later.
    this.hookFastify();
  }

  onModuleInit(): void {
    this.hookFastify();
  }

  intercept(call: Call): Observable<unknown> {
    const { operation, context, next } = call;
    const protect = (): Observable<unknown> =>
      new Observable((subscriber) => void this.serve(call, subscriber));
    const request = context.getArgByIndex<HttpRequest>(0);
    const mayHaveKey = operation.key ?? headerOf(request.headers, operation.header) !== undefined;
    if (!operation.isImplicit || operation.required || mayHaveKey) return protect();
    if (operation.isFromEveryRoute && !operation.ambient) return next.handle();

    // Without an account there is no transaction either, which would undo a failed login's count.
    const view = requestForOptions(request, undefined);
    return defer(async () => optionalAccountOf(operation, view, context)).pipe(
      mergeMap((account) => (account === undefined ? next.handle() : protect())),
    );
  }

  private async serve(call: Call, subscriber: Subscriber<unknown>): Promise<void> {
    const { operation } = call;
    const { docsUrl, formatProblem, routes } = this.options;
    const request = call.context.getArgByIndex<unknown>(0);
    const exchange = new HttpExchange(call, subscriber);
    try {
      const delivery = await receiveDelivery(operation, call.context, exchange).catch(
        (error: unknown) => this.executor.reportRejected(operation, error),
      );
      const outcome = await this.executor.execute(operation, delivery, (transaction) =>
        exchange.work(transaction),
      );
      if (outcome.kind === 'committed' || outcome.kind === 'rolled_back') return exchange.flush();
      const statusUrl =
        outcome.kind === 'refused'
          ? delivery && statusUrlOf(delivery, routes, this.mounter)
          : undefined;
      exchange.send(responseFor(outcome, { docsUrl, formatProblem, request, statusUrl }));
    } catch (error) {
      if (!exchange.isBuffering) return subscriber.error(error);
      // The app's filters have already run, so this cannot be left to them.
      this.logger.error(`An attempt of "${operation.name}" failed.`, (error as Error).stack);
      const detail = 'The attempt failed and was rolled back.';
      exchange.send(
        problemFor(new IdempotencyError('idempotency_rolled_back', detail), {
          docsUrl,
          formatProblem,
          request,
        }),
      );
    }
  }

  private hookFastify(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    if (this.hooked || adapter?.getType() !== 'fastify') return;
    addFastifyHooks(adapter, this.operations.keyHeaders);
    this.hooked = true;
  }
}
