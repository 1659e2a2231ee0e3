import { ApolloDriver } from '@nestjs/apollo';
import {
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
import { Exclude } from 'class-transformer';
import { GraphQLScalarType } from 'graphql';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { Column, DataSource, Entity, ManyToOne, PrimaryGeneratedColumn } from 'typeorm';
import { databases, startApp, useApp } from '../../support/index.js';

class Decimal {
  readonly #cents: number;

  constructor(cents: number) {
    this.#cents = cents;
  }

  toFixed() {
    return (this.#cents / 100).toFixed(2);
  }

  toJSON() {
    return this.#cents;
  }
}

const DecimalScalar = new GraphQLScalarType({
  name: 'Decimal',
  serialize: (value: Decimal) => value.toFixed(),
  parseValue: (text) => new Decimal(Number(text) * 100),
});

@Entity()
@ObjectType()
class Shopper {
  @PrimaryGeneratedColumn() @Field(() => Int) id: number;
}

/** An entity that the schema does not have. */
@Entity()
class Depot {
  @PrimaryGeneratedColumn() id: number;
}

/** A type of the schema that is no entity. */
@ObjectType('Voucher')
class Coupon {
  @Field(() => Int) percent = 10;

  @Field(() => Coupon)
  get doubled() {
    return Object.assign(new Coupon(), { percent: this.percent * 2 });
  }
}

/** Neither of the two. */
class Route {
  stops = ['Lima', 'Quito'];
}

@Entity()
@ObjectType()
class Basket {
  @PrimaryGeneratedColumn() @Field(() => Int) id: number;
  @Column('varchar', { nullable: true }) @Exclude() pin: string;
  @ManyToOne(() => Shopper, { lazy: true }) @Field(() => Shopper) shopper: Promise<Shopper>;
  @Field(() => Coupon) coupon: Coupon;
  @Field(() => DecimalScalar) price: Decimal;
  @Field(() => [Int], { nullable: 'items' }) parts: unknown[];
  @Field(() => Int, { nullable: true }) weight: number;
  lines?: number[];
  extras: object[];

  @Field(() => Int, { nullable: true })
  get total() {
    if (!this.lines) throw new Error('The lines are not joined.');
    return this.lines.length;
  }

  @Field(() => Boolean)
  get hasPin() {
    return this.pin !== undefined;
  }
}

let returned: Basket;
let parent: Basket;

@Resolver(() => Basket)
class BasketsResolver {
  constructor(private readonly dataSource: DataSource) {}

  @Query(() => Int)
  one() {
    return 1;
  }

  @ResolveField(() => [String])
  classes(@Parent() basket: Basket) {
    parent = basket;
    return [basket, basket.coupon, ...basket.extras].map((each) => each.constructor.name);
  }

  @Mutation(() => Basket)
  @Idempotent('baskets.open')
  async open() {
    const { manager } = this.dataSource;
    const shopper = await manager.save(new Shopper());
    const { id } = await manager.save(Basket, { pin: 'hunter2' });
    await manager.createQueryBuilder().relation(Basket, 'shopper').of(id).set(shopper);
    returned = Object.assign(await manager.findOneByOrFail(Basket, { id }), {
      coupon: new Coupon(),
      price: new Decimal(1250),
      parts: [1, Promise.resolve(2), new Error('No third part.')],
      extras: [new Depot(), new Route()],
    });
    // Some frameworks copy an entity's getters onto each instance, to make them enumerable.
    const weigh = () => {
      throw new Error('The scales are missing.');
    };
    for (const each of [returned, ...returned.extras]) {
      Object.defineProperty(each, 'weight', { enumerable: true, get: weigh });
    }
    return returned;
  }
}

describe("a mutation's result", () => {
  const options = () => ({
    entities: [Basket, Shopper, Depot],
    providers: [BasketsResolver],
    imports: [
      GraphQLModule.forRoot({
        driver: ApolloDriver,
        autoSchemaFile: true,
        includeStacktraceInErrorResponses: false,
      }),
    ],
  });
  const app = useApp({ database: databases[0] }, options());
  const open = async (fields: string, key?: string, on = app) =>
    (await on.post('/graphql', { key, json: { query: `mutation { open { ${fields} } }` } })).json;

  /** The first answer, which the replay must equal. */
  async function twice(fields: string, key: string) {
    const before = await app.count(Basket);
    const first = await open(fields, key);
    expect(await open(fields, key)).toEqual(first);
    expect(await app.count(Basket)).toBe(before + 1);
    return first;
  }

  it.each([undefined, 'own'])('reaches GraphQL untouched, with the key %s', async (key) => {
    expect((await open('classes', key)).errors).toBeUndefined();
    expect(parent).toBe(returned);
    const loaded = Object.keys(returned).filter((name) => name.startsWith('__'));
    expect([returned.pin, loaded]).toEqual(['hunter2', []]);
  });

  it('has getters that throw fail only a query that selects them', async () => {
    expect(await twice('id', 'unselected')).toEqual({ data: { open: { id: returned.id } } });

    const { data, errors } = await twice('id total weight', 'selected');
    expect(data.open).toEqual({ id: returned.id, total: null, weight: null });
    expect(errors.map(({ message }) => message)).toEqual([
      'The lines are not joined.',
      'The scales are missing.',
    ]);
  });

  it("is replayed with the classes of entities, of the schema's types and of others", async () => {
    const { data } = await twice('classes', 'classes');
    expect(data.open.classes).toEqual(['Basket', 'Coupon', 'Depot', 'Route']);
    expect(parent).not.toBe(returned);
    expect(parent.pin).toBeUndefined();
  });

  it('is replayed with getters over hidden state, scalars, lazy relations and errors', async () => {
    const fields = 'hasPin price shopper { id } parts coupon { doubled { doubled { percent } } }';
    const { data, errors } = await twice(fields, 'rich');
    expect(data.open).toEqual({
      hasPin: true,
      price: '12.50',
      shopper: { id: await app.count(Shopper) },
      parts: [1, 2, null],
      coupon: { doubled: { doubled: { percent: 40 } } },
    });
    expect(errors).toMatchObject([{ message: 'No third part.' }]);
  });

  it('has its declared classes in an app that has never run the mutation', async () => {
    await open('id', 'restart');
    const exported = app.dataSource.options.type === 'sqljs' && {
      database: app.dataSource.sqljsManager.exportDatabase(),
    };
    const other = await startApp(
      { database: exported ? 'sqljs' : app.database },
      { ...options(), typeorm: { synchronize: false, ...exported } },
    );
    try {
      const { data } = await open('classes', 'restart', other);
      expect(data.open.classes).toEqual(['Basket', 'Coupon', 'Depot', 'Object']);
    } finally {
      await other.close();
    }
  });
});
