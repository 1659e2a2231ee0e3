import { Injectable } from '@nestjs/common';
import type { Observable } from 'rxjs';
import {
  accountOf,
  keyOf,
  valueFields,
  type HeaderFields,
} from '../../execution/delivery-fields.js';
import { Executor } from '../../execution/executor.js';
import type { Call, Transport } from '../../execution/transport.js';
import type { Delivery } from '../../operation/delivery.js';
import { toPlainResult, type ResolveInfo } from './graphql-result.js';
import { emitReply, Invocation } from '../invocation.js';

type ResolverArguments = [
  root: unknown,
  args: object,
  context: { req?: { headers?: HeaderFields } } | undefined,
  info: ResolveInfo,
];

/** Each mutation of a request is a delivery of its own. */
@Injectable()
export class GraphqlTransport implements Transport {
  constructor(private readonly executor: Executor) {}

  intercept(call: Call): Observable<unknown> {
    const [, , context, info] = call.context.getArgs<ResolverArguments>();
    return emitReply(async () => {
      const invocation = new Invocation(call, {
        prepare: (result) => toPlainResult(result, context, info),
      });
      const delivery = await this.deliveryOf(call).catch((error: unknown) =>
        this.executor.turnAway(call.operation, error),
      );
      return (await invocation.deliver(this.executor, delivery)).reply;
    });
  }

  private async deliveryOf({ operation, context }: Call): Promise<Delivery | undefined> {
    const [, args, { req = {} } = {}, info] = context.getArgs<ResolverArguments>();
    const { headers = {} } = req;
    // The HTTP request with the arguments as its body, so that options written for routes fit.
    const request: unknown = Object.create(req, { body: { value: args, enumerable: true } });

    const key = keyOf(operation, request, context, headers);
    if (key === undefined) return undefined;
    // One header covers the whole request, so the alias tells two calls of one mutation apart.
    const isAliased = !operation.key && info.path.key !== info.fieldName;
    return {
      key: isAliased ? `${key}:${info.path.key}` : key,
      account: await accountOf(operation, request, context),
      ...valueFields(operation, request, args, headers),
    };
  }
}
