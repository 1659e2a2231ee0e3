import {
  describeEach,
  expireLeases,
  Gate,
  serverDatabases,
  useApp,
  useDatabase,
} from '../../support/index.js';
import {
  ShipmentsFixture,
  shipmentsOptions,
  expire,
  gist,
  ledgerOf,
  named,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
  withIntent,
} from './shipments-fixture.js';

const call = { key: 'k', json: { order: 'o1' } };

describeEach(serverDatabases, 'two instances with a ledger', (name) => {
  const database = useDatabase(name);

  describe.each(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const)(
    'at %s',
    (isolation) => {
      const a = useApp({ database }, shipmentsOptions({ idempotency: { isolation } }));
      const b = useApp(
        { database },
        shipmentsOptions({
          idempotency: { isolation },
          typeorm: { synchronize: false },
        }),
      );
      const authorize = async () =>
        (await ledgerOf(a).authorize({ ...named('reject', 'k'), ...signed })).intent;
      beforeEach(() => reset(a));
      afterEach(() => a.expectNothingHeld());

      /** The first loses its leases, so both run, and `winner` ends first. */
      async function raceUnlocked(loser, winner) {
        const gate = new Gate();
        a.nest.get(ShipmentsFixture).next = () => gate.pass();
        const lost = a.post('/reject', loser);
        await gate.reached;
        await expireLeases(database);
        const won = await send(b, 'reject', winner);
        gate.open();
        return [gist(await lost), won];
      }

      it('fail no business id for its neighbours', async () => {
        const orders = Array.from({ length: 16 }, (_, index) => `o${index}`);
        const answers = await Promise.all(
          orders.map((order, index) =>
            send(index % 2 ? a : b, 'reject', { key: order, json: { order } }),
          ),
        );

        expect(answers).toEqual(orders.map(() => '201'));
        expect(await a.count(Shipment)).toBe(16);
      });

      it('open one hold between them', async () => {
        await a.post('/hold', call);
        await expire(a, 'hold', 'k');
        const answers = await Promise.all([a, b, a, b, a, b].map((app) => send(app, 'hold', call)));

        expect(new Set(answers)).toEqual(new Set(['423 operation_held']));
        expect(await a.count('IdempotencyDecision')).toBe(1);
      });

      it('join a release to its attempt', async () => {
        const { id } = (await a.post('/lifelong', call)).json;

        expect((await a.request('DELETE', `/lifelong/${id}`)).status).toBe(204);
        expect(await ledgerOf(b).decisions(named('lifelong', 'k'))).toMatchObject([
          { kind: 'released' },
        ]);
      });

      it('keep one effect for a business id by the unique index, where no lease does', async () => {
        expect(await raceUnlocked(call, { ...call, key: 'k2' })).toEqual([
          '422 operation_exists',
          '201',
        ]);
        expect(await a.count(Shipment)).toBe(1);
        expect((await statusOf(a, 'reject', 'k')).state).toBe('not_found');
      });

      it.each([call.json, {}])(
        'spend an intent once, where no lease sees to it (%j)',
        async (json) => {
          await a.post('/reject', { key: 'k', json });
          const again = withIntent({ json }, 'k2', await authorize());

          expect(await raceUnlocked(again, { ...again, key: 'k3' })).toEqual([
            '422 intent_invalid',
            '201',
          ]);
          expect(await a.count(Shipment)).toBe(2);
        },
      );
    },
  );
});
