import { ApolloDriver } from '@nestjs/apollo';
import { ConflictException, Controller } from '@nestjs/common';
import { Args, Field, GraphQLModule, Mutation, ObjectType, Query, Resolver } from '@nestjs/graphql';
import { MessagePattern, RpcException } from '@nestjs/microservices';
import { IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { concatMap, of } from 'rxjs';
import type { TestApp } from '../../support/app.js';
import { Sales } from './sales.js';

const key = (message) => message.id;

@Controller()
export class Messages {
  constructor(private readonly sales: Sales) {}

  @MessagePattern('sell')
  @Idempotent('messages.sell', { key })
  sell() {
    return this.sales.make();
  }

  @MessagePattern('stream')
  @Idempotent('messages.stream', { key })
  stream() {
    return of(1, 2).pipe(concatMap(() => this.sales.make()));
  }

  @MessagePattern('refuse')
  @Idempotent('messages.refuse', { key, record: () => true })
  async refuse() {
    throw new RpcException({ code: 'sold_out', sale: await this.sales.make() });
  }
}

@ObjectType()
class Receipt {
  @Field(() => String) id: string;
  @Field(() => Date) at: Date;

  @Field(() => String)
  get title() {
    return `Receipt ${this.id}`;
  }
}

@Resolver()
export class Mutations {
  constructor(private readonly sales: Sales) {}

  @Query(() => String)
  name() {
    return 'shop';
  }

  @Mutation(() => Receipt)
  @Idempotent('mutations.sell')
  async sell(@Args('sku') sku: string) {
    const { id } = await this.sales.make();
    if (sku === 'gone') throw new ConflictException(`Sold out at ${id}`);
    return Object.assign(new Receipt(), { id, at: new Date(0) });
  }
}

export function graphqlModule() {
  return GraphQLModule.forRoot({
    driver: ApolloDriver,
    autoSchemaFile: true,
    playground: false,
    includeStacktraceInErrorResponses: false,
  });
}

export const PATTERNS = ['sell', 'stream', 'refuse'];

export const MUTATIONS = {
  mutation: 'mutation { sell(sku: "book") { __typename id at title } }',
  aliases: 'mutation { a: sell(sku: "book") { id } b: sell(sku: "pen") { id } }',
  'refused-mutation': 'mutation { sell(sku: "gone") { id } }',
};

/** One of each kind of value that a result keeps. */
export function jobResult() {
  const result = {
    at: new Date(0),
    total: 2n ** 64n,
    missing: undefined,
    numbers: [NaN, -Infinity],
    bytes: [Buffer.from([0, 255]), new Uint8Array([1])],
    collections: [new Map([[1, 'a']]), new Set(['b'])],
    escaped: { $: 'date' },
  };
  return Object.assign(result, { self: result });
}

class Money {
  readonly #cents = 5;

  get cents() {
    return this.#cents;
  }
}

export const JOBS = {
  result: { input: { month: 12, from: new Date(0), ids: new Set([1n]) } },
  refused: { input: 'gone', record: () => true },
  erased: { account: 'forgotten' },
  // Only format 1 took an input whose state its fingerprint cannot see.
  opaque: {
    input: { total: new Money(), match: /a/, file: new Blob(['a']), cause: new Error('a') },
  },
};

export function runJob({ nest }: TestApp, name: keyof typeof JOBS, key: string = name) {
  const job = { account: 'alice', operation: 'jobs.bill', key, ...JOBS[name] };
  return nest.get(IdempotencyService).run(job, async () => {
    await nest.get(Sales).make();
    if (name === 'refused') throw new ConflictException('Sold out');
    return jobResult();
  });
}
