import { ApolloDriver } from '@nestjs/apollo';
import { Args, GraphQLModule, Int, Mutation, Query, Resolver } from '@nestjs/graphql';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import {
  ShipmentsFixture,
  shipmentsOptions,
  ledgerOf,
  named,
  Shipment,
  signed,
} from '../../contract/ledger/shipments-fixture.js';
import { databases, useApp } from '../../support/index.js';

@Resolver()
class ShipmentsResolver {
  constructor(private readonly fixture: ShipmentsFixture) {}

  @Query(() => Int)
  total() {
    return this.fixture.shipments.count();
  }

  @Mutation(() => Int)
  @Idempotent('ship', { ledger: true, fingerprint: (request) => request.body.order })
  async ship(@Args('order') order: string) {
    return (await this.fixture.ship({ order })).id;
  }
}

describe('an intent for a mutation', () => {
  const graphql = GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true });
  const app = useApp(
    { database: databases[0] },
    shipmentsOptions({ controllers: [], providers: [ShipmentsResolver], imports: [graphql] }),
  );
  const ship = (key: string, order: string, headers = {}) =>
    app.post('/graphql', { key, headers, json: { query: `mutation { ship(order: "${order}") }` } });

  it("is for the arguments that were approved, read through the mutation's fingerprint", async () => {
    await ship('k', 'o1');
    const { intent } = await ledgerOf(app).authorize({
      ...named('ship', 'k'),
      ...signed,
      input: { order: 'o2' },
    });
    const headers = { 'idempotency-intent': intent };

    expect((await ship('k2', 'o3', headers)).text).toContain('idempotency_intent_invalid');
    expect((await ship('k2', 'o2', headers)).json).toEqual({ data: { ship: 2 } });
    expect(await app.count(Shipment)).toBe(2);
  });
});
