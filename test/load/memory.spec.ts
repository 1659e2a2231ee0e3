import {
  type AppProcess,
  describeEach,
  serverDatabases,
  startProcess,
  useDatabase,
} from '../support/index.js';
import { buy, ordersNamed, SHOP_FIXTURE } from './shop.js';

const MB = 1_000_000;

describeEach(serverDatabases, 'an instance with a heap of 120 MB', (name) => {
  const database = useDatabase(name);
  let child: AppProcess;
  beforeAll(async () => {
    child = await startProcess(SHOP_FIXTURE, { database, execArgv: ['--max-old-space-size=120'] });
  });
  afterAll(() => child?.kill());

  describe('streams 150 MB', () => {
    const [rows, rowBytes] = [1500, 100_000];
    beforeAll(() =>
      database.query(`INSERT INTO purchase (name) VALUES ${Array(rows).fill("('x')")}`),
    );

    it.each([
      ['before its first write', {}],
      ['between its writes', { writesFirst: true, writesWhileReading: true }],
    ])('%s', async (key, writes) => {
      const reply = await child.post('/exports', {
        key: key.replaceAll(' ', '-'),
        json: { rowBytes, ...writes },
      });

      expect(reply.json).toEqual({ bytes: rows * rowBytes });
    });
  });

  // What bounds these reads does not depend on the database.
  if (name !== serverDatabases[0]) return;

  it('replays 160 MB of answers at once, and fails no running request', async () => {
    const orders = ordersNamed('large', 4, { answerBytes: 4 * MB });
    const firsts = new Map();
    for (const order of orders) firsts.set(order, await buy(child, 'keyed', order));
    const gate = await child.hold('running');
    const running = buy(child, 'keyed', { name: 'running' });
    await gate.reached;

    const retries = Array(10).fill(orders).flat();
    const areSame = await Promise.all(
      retries.map(async (order) => {
        const { replayed, bytes } = await buy(child, 'keyed', order);
        return replayed && bytes.equals(firsts.get(order).bytes);
      }),
    );
    gate.open();

    expect(areSame).toEqual(retries.map(() => true));
    expect((await running).status).toBe(201);
  });
});
