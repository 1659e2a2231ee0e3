import { Injectable } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import type { Observable } from 'rxjs';
import { accountOf } from '../../delivery/account.js';
import type { HeaderFields } from '../../delivery/header-fields.js';
import { keyOf } from '../../delivery/key.js';
import { valueFields } from '../../delivery/value-fields.js';
import { Executor } from '../../attempt/executor.js';
import type { Call, Transport } from '../../attempt/transport.js';
import { Database } from '../../database/database.js';
import type { Delivery } from '../../operation/delivery.js';
import { emitReply, Invocation, type InvocationHooks } from '../invocation.js';
import { MutationCookies } from './mutation-cookies.js';
import { ResultClasses } from './result-classes.js';
import { ResultCodec } from './result-codec.js';
import { SchemaFields, type ResolveInfo } from './schema-fields.js';

type ResolverArguments = [
  root: unknown,
  args: object,
  context: { req?: { headers?: HeaderFields; res?: ServerResponse } } | undefined,
  info: ResolveInfo,
];

/** Without a key there is no record, so the result is not even read. */
const NOT_STORED: InvocationHooks = { prepare: () => Promise.resolve() };

/** Each mutation of a request is a delivery of its own. */
@Injectable()
export class GraphqlTransport implements Transport {
  private classes?: Promise<ResultClasses>;

  constructor(
    private readonly executor: Executor,
    private readonly database: Database,
  ) {}

  intercept(call: Call): Observable<unknown> {
    return emitReply(async () => {
      const delivery = await this.deliveryOf(call).catch((error: unknown) =>
        this.executor.reportRejected(call.operation, error),
      );
      const [, , context] = call.context.getArgs<ResolverArguments>();
      const cookies = new MutationCookies(context?.req?.res);
      const hooks = delivery ? await this.hooksFor(call, cookies) : NOT_STORED;
      const { reply, headers } = await new Invocation(call, hooks).deliver(this.executor, delivery);
      cookies.replay(headers);
      return reply;
    });
  }

  private async hooksFor(call: Call, cookies: MutationCookies): Promise<InvocationHooks> {
    const [, , context, info] = call.context.getArgs<ResolverArguments>();
    const classes = await (this.classes ??= ResultClasses.load(this.database.dataSource));
    const fields = new SchemaFields(classes, context, info);
    return {
      prepare: (result) => fields.read(result),
      codec: new ResultCodec(classes, fields, info.schema),
      headers: () => cookies.toStored(),
    };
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
      ...valueFields(operation, request, args, headers, context),
    };
  }
}
