import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { accountOf, checkedKey } from '../../../execution/delivery-fields.js';
import type { IdempotencyModuleOptions } from '../../../idempotency.options.js';
import { OPTIONS } from '../../../idempotency.tokens.js';
import { StatusReader } from '../../../ledger/status/status.reader.js';
import type { Delivery, StoredResponse } from '../../../operation/delivery.js';
import { contractOf } from '../../../operation/operation.contract.js';
import type { Operation } from '../../../operation/operation.js';
import { OperationRegistry } from '../../../operation/operation.registry.js';
import type { IdempotencyContract } from '../../../protocol/contract.js';
import { ANONYMOUS } from '../../../protocol/identity.js';
import { parseKey } from '../../../protocol/key.js';
import { requestForOptions, type HttpRequest } from '../request-content.js';
import { RouteMounter } from './route-mounter.js';

type StatusRequest = HttpRequest & { params: Record<string, string> };

/** The published contract, and the status of the caller's own operations. */
@Injectable()
export class StatusRoutes {
  constructor(
    @Inject(OPTIONS) private readonly options: IdempotencyModuleOptions,
    private readonly mounter: RouteMounter,
    private readonly adapterHost: HttpAdapterHost,
    private readonly operations: OperationRegistry,
    private readonly statuses: StatusReader,
  ) {}

  async mount(): Promise<void> {
    if (!this.options.routes) return;
    // Fastify matches no named parameter longer than 100 characters, and a key may have 255.
    const key = this.adapterHost.httpAdapter.getType() === 'fastify' ? '*' : ':key';
    await this.mounter.mount('routes', this.options.routes, [
      { name: 'contract', method: 'GET', path: 'contract', handle: () => this.contract() },
      {
        name: 'status',
        method: 'GET',
        path: `operations/:operation/${key}`,
        handle: (context) => this.status(context),
      },
    ]);
  }

  urlOf({ operation, key }: Delivery): string | undefined {
    const { routes } = this.options;
    return (
      routes &&
      this.mounter.urlOf(
        routes.path,
        'operations',
        ...[operation.name, key].map(encodeURIComponent),
      )
    );
  }

  private contract(): StoredResponse {
    const operations = this.operations
      .all()
      .map((operation) => [operation.name, contractOf(operation)] as const);
    return json({ operations: Object.fromEntries(operations) } satisfies IdempotencyContract);
  }

  private async status(context: ExecutionContext): Promise<StoredResponse> {
    const request = context.switchToHttp().getRequest<StatusRequest>();
    const { operation = '', key = request.params['*'] ?? '' } = request.params;
    const declared = this.operations.named(operation);
    // An `account` function that was written for a payload cannot read a request.
    const isForPayload = declared?.handlerKind === 'payload' && declared.account !== 'anonymous';
    const terms = !declared || isForPayload ? this.options : declared;
    const found = await accountOf(terms, requestForOptions(request, undefined), context);
    const account = found === ANONYMOUS ? 'anonymous' : found;
    return json(await this.statuses.find({ account, operation, key: keyOf(declared, key) }));
  }
}

/** A header's key may be quoted. Looked up with its quotes, it would be reported as never run. */
function keyOf(declared: Operation | undefined, text: string): string {
  const isFromHeader = declared && !declared.key && declared.handlerKind !== 'payload';
  return (isFromHeader ? parseKey(text, /^/) : undefined) ?? checkedKey(text) ?? text;
}

function json(body: object): StoredResponse {
  const headers = {
    'content-type': 'application/json; charset=utf-8',
    'cache-control': 'no-store',
  };
  return { status: 200, headers, body: Buffer.from(JSON.stringify(body)) };
}
