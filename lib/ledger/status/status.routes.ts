import { Inject, Injectable, type ExecutionContext } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { accountOf, optionalAccountOf } from '../../core/delivery/account.js';
import { checkedKey } from '../../core/delivery/key.js';
import { hasCredentials, type OriginTerms } from '../../core/delivery/origin-parts.js';
import type { IdempotencyModuleOptions } from '../../core/idempotency.options.js';
import { OPTIONS } from '../../core/idempotency.tokens.js';
import { callerKeyOf } from '../../core/keys/caller-key.js';
import { originDifferences, originError } from '../../core/keys/stored-origin.js';
import type { StoredResponse } from '../../core/operation/delivery.js';
import { contractOf } from '../../core/operation/operation.contract.js';
import type { Operation } from '../../core/operation/operation.js';
import { OperationRegistry } from '../../core/operation/operation.registry.js';
import { ADDRESS_PARTS } from '../../core/operation/origin.js';
import type { IdempotencyContract } from '../../protocol/contract.js';
import { ANONYMOUS } from '../../protocol/identity.js';
import { parseKey } from '../../protocol/key.js';
import type { OperationStatus } from '../../protocol/status.js';
import { requestForOptions, type HttpRequest } from '../../core/transports/http/request-content.js';
import { originOfStatusRequest } from '../../core/transports/http/request-origin.js';
import { RouteMounter } from '../../core/transports/http/routes/route-mounter.js';
import { StatusReader } from './status.reader.js';

interface Caller {
  readonly account: string;
  readonly terms: OriginTerms;
}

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

  private contract(): StoredResponse {
    const all = this.operations.all();
    const operations = all.map((operation) => [operation.name, contractOf(operation)] as const);
    return json({
      operations: Object.fromEntries(operations),
      aliases: this.operations.aliases(),
    } satisfies IdempotencyContract);
  }

  private async status(context: ExecutionContext): Promise<StoredResponse> {
    const request = requestForOptions(context.switchToHttp().getRequest<HttpRequest>(), undefined);
    const params = request.params as Record<string, string | undefined>;
    const { operation = '', key: sent = params['*'] ?? '' } = params;
    const declared = this.operations.named(operation);
    const key = keyOf(declared, sent);
    const hosts = this.operations.declarationsOf(operation).flatMap((each) => each.hosts ?? []);
    const find = ({ account, terms }: Caller): Promise<OperationStatus> => {
      const origin = originOfStatusRequest(terms, hosts, request, context);
      return this.statuses.findForCaller({ account, operation, key }, (stored) => {
        const { originHashes } = stored;
        // A message has no host or user, and its headers are not those of a request.
        const isOfMessage = declared?.handlerKind === 'payload' || originHashes?.pattern;
        const differences = originDifferences(stored, origin, callerKeyOf({ account, key }))
          .filter((name) => !ADDRESS_PARTS.includes(name))
          .filter((name) => !isOfMessage || (originHashes?.[name] && origin.parts[name]));
        if (differences.length > 0) throw originError(differences);
      });
    };

    const caller = await this.callerOf(declared, request, context);
    const status = await find(caller);
    const forGuests = declared?.forGuests;
    if (status.state !== 'not_found' || !forGuests) return json(status);
    // The caller may have signed in since, as after a sign-up.
    if (caller.terms !== forGuests)
      return json(await find({ account: ANONYMOUS, terms: forGuests }));
    // A guard of the route's own, which does not run here, may have made an account of these.
    return json(
      hasCredentials(request.headers) ? { ...status, recognizedSince: undefined } : status,
    );
  }

  private async callerOf(
    declared: Operation | undefined,
    request: HttpRequest,
    context: ExecutionContext,
  ): Promise<Caller> {
    // Functions that were written for a payload cannot read a request.
    const isForPayload = declared?.handlerKind === 'payload';
    let terms: OriginTerms = declared && !isForPayload ? declared : this.options;
    if (isForPayload && declared.account === 'anonymous')
      terms = { ...terms, account: 'anonymous' };

    const forGuests = declared?.forGuests;
    if (!forGuests) return { account: await accountOf(terms, request, context), terms };
    const account = await optionalAccountOf(terms, request, context);
    return account === undefined ? { account: ANONYMOUS, terms: forGuests } : { account, terms };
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
