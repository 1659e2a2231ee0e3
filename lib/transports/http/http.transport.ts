import { Inject, Injectable, Logger, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Observable } from 'rxjs';
import type { Delivery } from '../../operation/delivery.js';
import type { Outcome } from '../../execution/attempt.js';
import { accountOf, digestOf, keyOf, ledgerFields } from '../../execution/delivery-fields.js';
import { Executor } from '../../execution/executor.js';
import type { Call, Transport } from '../../execution/transport.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import { refusal } from '../../keys/claim-result.js';
import { responseFor } from './answers.js';
import { onError, onSend } from './fastify-response.js';
import { HttpExchange } from './http-exchange.js';
import { watchParts } from './parsed-form.js';
import { contentOf, viewOf, type HttpRequest } from './request-content.js';
import { StatusRoutes } from './routes/status.routes.js';
import { isUnread, parsedUpload, spooledUpload } from './uploads.js';

@Injectable()
export class HttpTransport implements Transport, OnModuleInit {
  private readonly logger = new Logger('Idempotency');
  private hooked = false;

  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly executor: Executor,
    private readonly adapterHost: HttpAdapterHost,
    private readonly statusRoutes: StatusRoutes,
  ) {
    // Now if the adapter exists, to come before the app's own hooks. A testing module has none yet.
    this.hookFastify();
  }

  onModuleInit(): void {
    this.hookFastify();
  }

  intercept(call: Call): Observable<unknown> {
    return new Observable((subscriber) => {
      const exchange = new HttpExchange(call, subscriber);
      this.serve(call, exchange).catch((error: unknown) => {
        if (!exchange.isHeld) return subscriber.error(error);
        // The app's filters have had their turn, so this cannot be left to them.
        this.logger.error(`An attempt of "${call.operation.name}" failed.`, (error as Error).stack);
        const failure = refusal(
          'idempotency_rolled_back',
          'The attempt failed and was rolled back.',
        );
        this.answer(exchange, failure);
      });
    });
  }

  private async serve(call: Call, exchange: HttpExchange): Promise<void> {
    const { operation } = call;
    const delivery = await this.receive(call, exchange);
    call.atHandler = (handler) => exchange.enter(handler);
    const outcome = await this.executor.execute(operation, delivery, (transaction) =>
      exchange.work(transaction),
    );
    this.answer(exchange, outcome, delivery);
  }

  /** Resolves once the whole request is in, so that no transaction waits for a client. */
  private async receive(call: Call, exchange: HttpExchange): Promise<Delivery | undefined> {
    const { operation, context } = call;
    const request = context.switchToHttp().getRequest<HttpRequest>();
    const { headers } = request;
    // A bad header is refused before the upload. The `key` option may need a field of it.
    const headerKey = operation.key ? undefined : keyOf(operation, request, context, headers);
    const spool = isUnread(exchange.request) ? await exchange.spool() : undefined;
    if (headerKey === undefined && !operation.key) return undefined;

    const upload = spool
      ? await spooledUpload(request, spool)
      : await parsedUpload(request, exchange.request, operation);
    const view = viewOf(request, spool && upload.form?.fields);
    const key = headerKey ?? keyOf(operation, view, context, headers);
    if (key === undefined) return undefined;
    return {
      key,
      account: await accountOf(this.options, view, context),
      ...ledgerFields(operation, view, headers),
      operation,
      digest: digestOf(contentOf(view, operation, upload)),
    };
  }

  private answer(exchange: HttpExchange, outcome: Outcome, delivery?: Delivery): void {
    exchange.answer(outcome, (answer) =>
      responseFor(answer, () => ({
        docsUrl: this.options.docsUrl,
        statusUrl: delivery && this.statusRoutes.urlOf(delivery),
      })),
    );
  }

  private hookFastify(): void {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    if (this.hooked || adapter?.getType() !== 'fastify') return;
    const fastify = adapter.getInstance<{ addHook(name: string, hook: unknown): void }>();
    fastify.addHook('preParsing', watchParts);
    fastify.addHook('onSend', onSend);
    fastify.addHook('onError', onError);
    this.hooked = true;
  }
}
