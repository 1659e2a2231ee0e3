import {
  shipmentsOptions,
  ledgerOf,
  named,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
  withIntent,
} from '../contract/ledger/shipments-fixture.js';
import {
  type AppProcess,
  databases,
  describeEach,
  expireLeases,
  isServer,
  startProcess,
  until,
  useApp,
  useDatabase,
} from '../support/index.js';

const call = { key: 'k', json: { order: 'o1' } };

describeEach(databases, 'a ledger under rivals', (name) => {
  const database = useDatabase(name);
  const app = useApp({ database }, shipmentsOptions());
  const authorize = async () =>
    (await ledgerOf(app).authorize({ ...named('reject', 'k'), ...signed })).intent;
  // SQLite serves one process, so there all the rivals come to that one.
  let child: AppProcess | undefined;
  beforeAll(async () => {
    if (!isServer(name)) return;
    child = await startProcess(new URL('./ledger.fixture.ts', import.meta.url), { database });
  }, 60_000);
  afterAll(() => child?.kill());
  beforeEach(() => reset(app));

  /** Sends 50 fresh keys at once, and again those that were told to wait. */
  async function race(callFor, refusal: string) {
    const keys = Array.from({ length: 50 }, (_, index) => `rival-${index}`);
    const answers = await Promise.all(
      keys.map((key, index) =>
        until(async () => {
          const answer = await send((index % 2 && child) || app, 'reject', callFor(key));
          return answer !== '409 key_in_progress' && answer;
        }),
      ),
    );

    expect([...answers].sort()).toEqual(['201', ...Array(49).fill(refusal)]);
    for (const [index, key] of keys.entries()) {
      const { state } = await ledgerOf(app).find(named('reject', key));
      expect(state).toBe(answers[index] === '201' ? 'completed' : 'not_found');
    }
  }

  it('gives 50 fresh keys for one business id one effect', async () => {
    await race((key) => ({ ...call, key }), '422 operation_exists');

    expect(await app.count(Shipment)).toBe(1);
  });

  it.each([call.json, {}])('gives 50 requests for one intent one effect (%j)', async (json) => {
    await app.post('/reject', { key: 'k', json });
    const intent = await authorize();
    await race((key) => withIntent({ json }, key, intent), '422 intent_invalid');

    expect(await app.count(Shipment)).toBe(2);
  });

  if (isServer(name)) {
    it('leaves the intent of a killed attempt unspent', async () => {
      await app.post('/reject', call);
      const again = withIntent(call, 'k2', await authorize());
      const gate = await child.hold('written');
      await child.call('pauseNext');
      const lost = child.post('/reject', again).catch(() => 'no answer');
      await gate.reached;
      expect((await statusOf(app, 'reject', 'k2')).state).toBe('in_progress');
      expect(await send(app, 'reject', { ...again, key: 'k3' })).toBe('409 key_in_progress');
      await child.kill();

      expect(await lost).toBe('no answer');
      await expireLeases(database);
      await until(async () => (await statusOf(app, 'reject', 'k2')).state === 'not_found');
      expect(await send(app, 'reject', again)).toBe('201');
      expect(await app.count(Shipment)).toBe(2);
    });
  }
});
