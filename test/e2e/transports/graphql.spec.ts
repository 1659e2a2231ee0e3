import { ApolloDriver } from '@nestjs/apollo';
import { ClassSerializerInterceptor, ConflictException, UseInterceptors } from '@nestjs/common';
import {
  Args,
  Context,
  createUnionType,
  Field,
  GraphQLModule,
  Int,
  Mutation,
  ObjectType,
  Parent,
  Query,
  ResolveField,
  Resolver,
} from '@nestjs/graphql';
import { InjectRepository } from '@nestjs/typeorm';
import { Exclude } from 'class-transformer';
import { IdempotencyRecord, Idempotent } from 'nestjs-typeorm-idempotency';
import { concatMap, of } from 'rxjs';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import { databases, describeEach, Gate, until, useApp } from '../../support/index.js';
import { storedText } from './stored-text.js';

@Entity()
@ObjectType()
class Order {
  @PrimaryGeneratedColumn() @Field(() => Int) id: number;
  @Column('varchar') @Field(() => String) sku: string;
  @Field(() => Date) placedAt: Date;
  @Exclude() secret?: string;
  shelf: string;

  @Field(() => String)
  get label() {
    return `#${this.id}`;
  }
}

@ObjectType()
class SoldOut {
  @Field(() => String) sku: string;
}

const Placement = createUnionType({ name: 'Placement', types: () => [Order, SoldOut] });
const ByClass = createUnionType({
  name: 'ByClass',
  types: () => [Order, SoldOut],
  resolveType: (value) => (value instanceof Order ? Order : SoldOut),
});

class Undeclared {}

const ByUndeclared = createUnionType({
  name: 'ByUndeclared',
  types: () => [Order, SoldOut],
  resolveType: (value) => (value instanceof Undeclared ? SoldOut : Order),
});

let gate: Gate | undefined;
let runs = 0;

@Resolver(() => Order)
class OrdersResolver {
  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  @Query(() => Int)
  total() {
    return this.orders.count();
  }

  @ResolveField(() => String)
  location(@Parent() order: Order) {
    return `shelf ${order.shelf}`;
  }

  @Mutation(() => Order)
  @Idempotent('orders.place')
  place(@Args('sku') sku: string) {
    return this.write(sku);
  }

  @Mutation(() => Order)
  @Idempotent('orders.keyed', { key: (request) => request.body.ref })
  keyed(@Args('sku') sku: string, @Args('ref') _ref: string) {
    return this.write(sku);
  }

  @Mutation(() => Order)
  @UseInterceptors(ClassSerializerInterceptor)
  @Idempotent('orders.secret')
  secretly(@Args('sku') sku: string) {
    return this.write(sku);
  }

  @Mutation(() => [Placement])
  @Idempotent('orders.union')
  async union(@Args('sku') sku: string) {
    return [await this.write(sku), Object.assign(new SoldOut(), { sku })];
  }

  @Mutation(() => ByClass)
  @Idempotent('orders.by-class')
  byClass(@Args('sku') sku: string) {
    return this.write(sku);
  }

  @Mutation(() => ByUndeclared)
  @Idempotent('orders.by-undeclared')
  async byUndeclared(@Args('sku') sku: string) {
    await this.write(sku);
    return new Undeclared();
  }

  @Mutation(() => Order)
  @Idempotent('orders.large', { maxResponseBytes: 10 })
  large(@Args('sku') sku: string) {
    return this.write(sku);
  }

  @Mutation(() => Order)
  @Idempotent('orders.observed')
  observed(@Args('sku') sku: string) {
    return of(1, 2).pipe(concatMap(() => this.write(sku)));
  }

  @Mutation(() => Order)
  @Idempotent('orders.bare', { ambient: false })
  bare(@Args('sku') sku: string) {
    return this.write(sku);
  }

  @Mutation(() => Order)
  @Idempotent('login')
  login(@Args('name') name: string, @Context() { req }) {
    req.res.cookie(name, `token-${runs}`, { httpOnly: true });
    return this.write('login');
  }

  private async write(sku: string) {
    runs++;
    const order = await this.orders.save(this.orders.create({ sku }));
    await gate?.pass();
    if (sku === 'refused') throw new ConflictException('Sold out');
    if (sku === 'broken') throw new Error('Broken');
    return Object.assign(order, { placedAt: new Date(), shelf: 'A', secret: 'hunter2' });
  }
}

describeEach(databases.slice(0, 1), 'a GraphQL mutation', (database) => {
  const app = useApp(
    { database },
    {
      entities: [Order],
      providers: [OrdersResolver],
      imports: [
        GraphQLModule.forRoot({
          driver: ApolloDriver,
          autoSchemaFile: true,
          includeStacktraceInErrorResponses: false,
        }),
      ],
      idempotency: { account: (request) => request.user?.id },
    },
  );
  const mutate = async (fields: string, key?: string, account?: string | null) =>
    (await app.post('/graphql', { key, account, json: { query: `mutation { ${fields} }` } })).json;
  const written = (sku: string) => app.count(Order, { sku });
  afterEach(() => app.expectNothingHeld());

  it('replays dates, getters and what field resolvers read', async () => {
    const fields = 'place(sku: "book") { id placedAt label location }';
    const first = await mutate(fields, 'k1');
    const { id } = first.data.place;
    expect(first.data.place).toMatchObject({ label: `#${id}`, location: 'shelf A' });
    expect(await mutate(fields, 'k1')).toEqual(first);
    expect(await mutate('place(sku: "book") { sku }', 'k1')).toEqual({
      data: { place: { sku: 'book' } },
    });
    expect(await written('book')).toBe(1);

    await mutate(fields, 'k1', 'bob');
    expect(await written('book')).toBe(2);
  });

  it('keeps identical mutations of one request apart', async () => {
    const fields = ['', 'a:', 'b:'].map((alias) => `${alias} place(sku: "twin") { id }`).join(' ');
    const first = await mutate(fields, 'k2');
    expect(new Set(Object.values(first.data).map(({ id }) => id)).size).toBe(3);
    expect(await mutate(fields, 'k2')).toEqual(first);
    expect(await written('twin')).toBe(3);
  });

  it('replays the cookies that each resolver has set', async () => {
    const query = 'mutation { a: login(name: "a") { id } b: login(name: "b") { id } }';
    const logIn = async () =>
      (await app.post('/graphql', { key: 'login', json: { query } })).headers['set-cookie'];
    const [first, retry] = [await logIn(), await logIn()];

    expect(first).toEqual([/^a=token.*HttpOnly/, /^b=token/].map(expect.stringMatching));
    expect([retry, await written('login')]).toEqual([first, 2]);
  });

  it('commits each mutation by itself', async () => {
    const fields = 'a: place(sku: "before") { id } b: place(sku: "broken") { id }';
    const before = runs;
    for (const _ of [1, 2]) expect((await mutate(fields, 'k3')).errors[0].path).toEqual(['b']);
    expect([await written('before'), await written('broken'), runs - before]).toEqual([1, 0, 3]);
  });

  it('takes a key from the arguments, whatever the alias', async () => {
    const { data } = await mutate(
      'a: keyed(sku: "ref", ref: "r") { id } b: keyed(ref: "r", sku: "ref") { id }',
    );
    expect(data.b).toEqual(data.a);
    expect(await written('ref')).toBe(1);
  });

  it('runs on its own without a key, and still in a transaction', async () => {
    const records = await app.count(IdempotencyRecord);
    for (const sku of ['bare', 'bare', 'broken']) await mutate(`place(sku: "${sku}") { id }`);
    expect([await written('bare'), await written('broken')]).toEqual([2, 0]);
    expect(await app.count(IdempotencyRecord)).toBe(records);
  });

  it('puts each code in extensions', async () => {
    const extensions = async (sku: string, key: string, account?: null) =>
      (await mutate(`place(sku: "${sku}") { id }`, key, account)).errors[0].extensions;
    gate = new Gate();
    const first = mutate('place(sku: "codes") { id }', 'k4');
    await gate.reached;
    const running = await extensions('codes', 'k4');
    gate.open();
    await first;

    expect(running).toEqual({ code: 'idempotency_key_in_progress', status: 409 });
    expect(await extensions('x', 'k4')).toEqual({ code: 'idempotency_key_reused', status: 422 });
    expect((await extensions('x', 'k4:a')).code).toBe('invalid_idempotency_key');
    expect((await extensions('x', 'k5', null)).code).toBe('idempotency_account_required');
    expect(await written('x')).toBe(0);
  });

  it('replays a refusal as Nest would have sent it', async () => {
    const fields = 'place(sku: "refused") { id }';
    const unrecorded = await mutate(fields);
    const before = runs;
    expect(unrecorded.errors[0].extensions.status).toBe(409);
    for (const _ of [1, 2]) expect(await mutate(fields, 'k6')).toEqual(unrecorded);
    expect([runs - before, await written('refused')]).toEqual([1, 0]);
  });

  it('stores no excluded field, with or without a serializer', async () => {
    await mutate('place(sku: "unserialized") { id }', 'k7');
    await mutate('secretly(sku: "visible") { id }', 'k7');
    const table = await storedText(app.dataSource, { account: 'alice', key: 'k7' });
    expect(table).toContain('unserialized');
    expect(table).toContain('visible');
    expect(table).not.toContain('hunter2');
  });

  it('commits and sends a result above maxResponseBytes, which a retry does not get', async () => {
    const fields = 'large(sku: "large") { sku }';
    expect(await mutate(fields, 'k11')).toEqual({ data: { large: { sku: 'large' } } });
    expect((await mutate(fields, 'k11')).errors[0].extensions).toEqual({
      code: 'idempotency_response_erased',
      status: 410,
    });
    expect(await written('large')).toBe(1);
  });

  it('is finished after its caller has hung up', async () => {
    const fields = 'observed(sku: "hung") { sku }';
    gate = new Gate();
    const request = app.post('/graphql', { key: 'k12', json: { query: `mutation { ${fields} }` } });
    await gate.reached;
    request.hangUp();
    await request.catch(() => undefined);
    expect((await mutate(fields, 'k12')).errors[0].extensions.status).toBe(409);
    gate.open();

    await until(async () => expect((await mutate(fields, 'k12')).errors).toBeUndefined());
    expect([await written('hung'), gate.arrivals]).toEqual([2, 2]);
  });

  it('does not run again after a write that no rollback undoes', async () => {
    const before = await written('broken');
    for (const _ of [1, 2]) {
      expect((await mutate('bare(sku: "broken") { id }', 'k13')).errors[0].message).toBe('Broken');
    }
    expect(await written('broken')).toBe(before + 1);
  });

  it('replays the members of a union', async () => {
    const fields = 'union(sku: "union") { __typename ... on Order { label } }';
    const first = await mutate(fields, 'k8');
    expect(first.data.union.map(({ __typename }) => __typename)).toEqual(['Order', 'SoldOut']);
    expect(await mutate(fields, 'k8')).toEqual(first);
  });

  it('replays a union that is resolved by class', async () => {
    for (const _ of [1, 2]) {
      const { data } = await mutate('byClass(sku: "by-class") { __typename }', 'k10');
      expect(data.byClass.__typename).toBe('Order');
    }
    expect(await written('by-class')).toBe(1);
  });

  it('commits nothing that a replay would resolve to another type', async () => {
    const { errors } = await mutate('byUndeclared(sku: "class") { __typename }', 'k9');
    expect(errors[0].message).toContain('value.__typename');
    expect(await written('class')).toBe(0);
  });
});
