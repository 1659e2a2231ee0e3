import { expectProblem } from '../contract/keys/payments-fixture.js';
import {
  type AppProcess,
  databases,
  describeEach,
  expireLeases,
  isServer,
  startProcess,
  useDatabase,
} from '../support/index.js';

const fixture = new URL('./spent.fixture.ts', import.meta.url);
const ROUTES = ['plain', 'ledger'];
// sql.js keeps nothing through a crash.
const durable = databases.filter((name) => name !== 'sqljs');

describeEach(durable, 'a process that is killed under `ambient: false`', (name) => {
  const database = useDatabase(name);
  let app: AppProcess;
  const send = (route: string, stopsInside: boolean, key = `${stopsInside}`) =>
    app.post(`/${route}`, { key, json: { text: `${route} ${stopsInside}`, stopsInside } });

  beforeAll(async () => {
    app = await startProcess(fixture, { database });
    // SQLite's one connection can be inside only one transaction, which must therefore come last.
    const stops = [...ROUTES.map((route) => [route, false]), ['plain', true]] as [
      string,
      boolean,
    ][];
    for (const [route, stopsInside] of stops) {
      const gate = await app.hold(`${route} ${stopsInside}`);
      send(route, stopsInside).catch(() => undefined);
      await gate.reached;
    }
    await app.kill();
    if (isServer(name)) await expireLeases(database);
    app = await startProcess(fixture, { database });
  });
  afterAll(() => app.kill());

  it.each(ROUTES)('leaves a key on /%s interrupted once its write has committed', async (route) => {
    expectProblem(await send(route, false), 500, 'idempotency_interrupted');
    expectProblem(await send(route, false), 500, 'idempotency_interrupted');

    expect((await app.call('status', route, 'false')).state).toBe('unknown');
    expect((await app.call('texts')).filter((text) => text === `${route} false`)).toHaveLength(1);
  });

  it('keeps the business id of an interrupted key', async () => {
    expect((await send('ledger', false, 'another')).json.code).toBe('idempotency_operation_exists');
  });

  it('leaves a key free if its transaction had not committed', async () => {
    expect((await send('plain', true)).status).toBe(201);
    expect(await app.call('texts')).toContain('plain true');
  });
});
