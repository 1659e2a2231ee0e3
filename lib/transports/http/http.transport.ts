import { Inject, Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { defer, mergeMap, Observable, type Subscriber } from 'rxjs';
import type { Delivery } from '../../operation/delivery.js';
import { isAccountOptional } from '../../operation/operation.js';
import { originOf } from '../../operation/origin.js';
import { OperationRegistry } from '../../operation/operation.registry.js';
import {
  accountOf,
  digestOf,
  keyOf,
  ledgerFields,
  optionalAccountOf,
} from '../../execution/delivery-fields.js';
import { Executor } from '../../execution/executor.js';
import type { Call, Transport } from '../../execution/transport.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import { problemFor, responseFor } from './answers.js';
import { addFastifyHooks } from './fastify/hooks.js';
import { HttpExchange } from './http-exchange.js';
import { contentOf, placeOf, requestForOptions, type HttpRequest } from './request-content.js';
import { StatusRoutes } from './routes/status.routes.js';
import { isUnread, parsedUpload, preloadedUpload } from './uploads/upload.js';

@Injectable()
export class HttpTransport implements Transport, OnModuleInit {
  private readonly logger = new Logger('Idempotency');
  private hooked = false;

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly executor: Executor,
    private readonly adapterHost: HttpAdapterHost,
    private readonly statusRoutes: StatusRoutes,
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
    const protect = (account?: string): Observable<unknown> =>
      new Observable((subscriber) => void this.serve(call, subscriber, account));
    if (!isAccountOptional(operation)) return protect();

    // Without an account there is no transaction either, which would undo a failed login's count.
    const request = requestForOptions(context.getArgByIndex<HttpRequest>(0), undefined);
    return defer(() =>
      optionalAccountOf(operation, request, context).catch((error: unknown) =>
        this.executor.turnAway(operation, error),
      ),
    ).pipe(mergeMap((account) => (account === undefined ? next.handle() : protect(account))));
  }

  private async serve(
    call: Call,
    subscriber: Subscriber<unknown>,
    account?: string,
  ): Promise<void> {
    const { operation } = call;
    const { docsUrl } = this.options;
    const exchange = new HttpExchange(call, subscriber);
    try {
      const delivery = await this.receive(call, exchange, account).catch((error: unknown) =>
        this.executor.turnAway(operation, error),
      );
      const outcome = await this.executor.execute(operation, delivery, (transaction) =>
        exchange.work(transaction),
      );
      if (outcome.kind === 'committed' || outcome.kind === 'rolled_back') return exchange.flush();
      const statusUrl =
        outcome.kind === 'refused' ? delivery && this.statusRoutes.urlOf(delivery) : undefined;
      exchange.send(responseFor(outcome, { docsUrl, statusUrl }));
    } catch (error) {
      if (!exchange.isBuffering) return subscriber.error(error);
      // The app's filters have already run, so this cannot be left to them.
      this.logger.error(`An attempt of "${operation.name}" failed.`, (error as Error).stack);
      const detail = 'The attempt failed and was rolled back.';
      exchange.send(
        problemFor(new IdempotencyError('idempotency_rolled_back', detail), { docsUrl }),
      );
    }
  }

  /** Resolves once the whole request is in, so that no transaction waits for a client. */
  private async receive(
    call: Call,
    exchange: HttpExchange,
    knownAccount?: string,
  ): Promise<Delivery | undefined> {
    const { operation, context } = call;
    const request = context.getArgByIndex<HttpRequest>(0);
    const { headers } = request;
    // A bad header is refused before the upload. The `key` option may need a field of it.
    const headerKey = operation.key ? undefined : keyOf(operation, request, context, headers);
    const preloaded = isUnread(exchange.request) ? await exchange.preloadBody() : undefined;
    if (headerKey === undefined && !operation.key) return undefined;

    const reading = preloaded
      ? preloadedUpload(request, preloaded)
      : parsedUpload(request, exchange.request, operation);
    // An ordinary JSON request has nothing to wait for here, and each `await` has a cost.
    const upload = reading instanceof Promise ? await reading : reading;
    const view = requestForOptions(request, preloaded && upload.form?.fields);
    const key = headerKey ?? keyOf(operation, view, context, headers);
    if (key === undefined) return undefined;
    const found = knownAccount ?? accountOf(operation, view, context);
    const account = typeof found === 'string' ? found : await found;
    const ledger = ledgerFields(operation, view, headers);
    const { digest, inputError } = digestOf(contentOf(view, operation, upload));
    const origin = originOf(operation, placeOf(request, operation));
    return { operation, account, key, digest, inputError, origin, ...ledger };
  }

  private hookFastify(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    if (this.hooked || adapter?.getType() !== 'fastify') return;
    addFastifyHooks(adapter, this.operations.keyHeaders);
    this.hooked = true;
  }
}
