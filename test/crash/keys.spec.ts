import { expectProblem, expectReplay } from '../contract/keys/payments-fixture.js';
import {
  type AppProcess,
  describeEach,
  expectNothingHeld,
  expireLeases,
  serverDatabases,
  startProcess,
  until,
  useDatabase,
} from '../support/index.js';

const fixture = new URL('./keys.fixture.ts', import.meta.url);

describeEach(serverDatabases, 'keys across processes', (name) => {
  const database = useDatabase(name);
  const children: AppProcess[] = [];
  let survivor: AppProcess;
  let victim: AppProcess;

  async function start(platform) {
    children.push(await startProcess(fixture, { database, platform }));
    return children.at(-1)!;
  }
  beforeAll(async () => {
    survivor = await start('express');
    victim = await start('fastify');
  });
  beforeEach(() => database.query('DELETE FROM payment'));
  afterAll(() => Promise.all(children.map((child) => child.kill())));

  it('run one of 100 simultaneous duplicates, and afterwards only replay', async () => {
    const burst = () =>
      Promise.all(
        Array.from({ length: 100 }, (_, index) =>
          children[index % 2].post('/pay', { key: 'burst' }),
        ),
      );
    const replies = await burst();

    const fresh = replies.filter(({ status, replayed }) => status !== 409 && !replayed);
    expect(fresh.map(({ status }) => status)).toEqual([201]);
    for (const retry of [...replies.filter(({ replayed }) => replayed), ...(await burst())]) {
      expectReplay(retry, fresh[0]);
    }
    expect((await survivor.call('runs')) + (await victim.call('runs'))).toBe(1);
    expect(await database.count('payment')).toBe(1);
    await expectNothingHeld(database);
  });

  it("answer a duplicate with 409 while the other process's pool is busy", async () => {
    const gates = [await victim.hold('written'), await survivor.hold('written')];
    const open = [
      victim.post('/pay', { key: 'running' }),
      ...['a', 'b', 'c', 'd'].map((key) => survivor.post('/pay', { key })),
    ];
    await until(() => gates[0].arrivals === 1 && gates[1].arrivals === 3);
    const duplicate = await survivor.post('/pay', { key: 'running' });
    for (const gate of gates) gate.open();
    await Promise.all(open);

    expectProblem(duplicate, 409, 'idempotency_key_in_progress');
    expect(await database.count('payment')).toBe(5);
  });

  it('replay what a killed process committed, and run again what it had not', async () => {
    const committed = await victim.post('/pay', { key: 'committed' });
    const gate = await victim.hold('written');
    const lost = victim.post('/pay', { key: 'lost' }).catch((error) => error.code);
    await gate.reached;
    await victim.kill();
    await expectNothingHeld(database);

    expect(await lost).toBe('ECONNRESET');
    expect(await database.count('payment')).toBe(1);
    expectReplay(await survivor.post('/pay', { key: 'committed' }), committed);
    expect((await survivor.post('/pay', { key: 'lost' })).status).toBe(409);
    await expireLeases(database);
    const retry = await survivor.post('/pay', { key: 'lost' });
    expect([retry.status, retry.replayed]).toEqual([201, false]);
    expect(await database.count('payment')).toBe(2);
  });

  // MySQL notices a dead client only when its statement ends.
  if (name !== 'postgres') return;

  it('are freed when their process is killed in mid-statement', async () => {
    const child = await start('express');
    await child.call('queryNext', 'SELECT pg_sleep(50)');
    const lost = child.post('/pay', { key: 'sleeping' }).catch((error) => error.code);
    const sleeping = `datname = current_database() AND wait_event = 'PgSleep'`;
    await until(async () => (await database.count('pg_stat_activity', sleeping)) === 1);
    await child.kill();
    await expectNothingHeld(database);

    expect(await lost).toBe('ECONNRESET');
    await expireLeases(database);
    expect((await survivor.post('/pay', { key: 'sleeping' })).status).toBe(201);
    expect(await database.count('payment')).toBe(1);
  });
});
