import { IdempotencyRecord, IdempotencyService, OperationLedger } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, Gate, isServer } from '../../support/index.js';
import { messageOf, Note, useStage } from './stage.js';

const sqlites = databases.filter((database) => !isServer(database));

describeEach(sqlites, "the module's own statements on SQLite", (database) => {
  const app = useStage({ database });
  afterEach(() => jest.restoreAllMocks());

  const erase = () =>
    app.nest
      .get(IdempotencyService)
      .eraseResponses('alice')
      .then(({ erased }) => erased);

  function letPass(milliseconds: number) {
    const now = performance.now.bind(performance);
    jest.spyOn(performance, 'now').mockImplementation(() => now() + milliseconds);
  }

  async function stall() {
    const gate = new Gate();
    const ended = messageOf(
      app.dataSource.transaction(async () => {
        await gate.pass();
        throw new Error('No.');
      }),
    );
    await gate.reached;
    return { rollBack: () => (gate.open(), ended) };
  }

  it("are not rolled back with a stranger's idle transaction", async () => {
    await app.play(() => ({ secret: 1 }));
    const stranger = await stall();
    const gap = { from: new Date(1000), to: new Date(2000), by: 'ann', reason: 'A restore.' };
    const own = Promise.all([erase(), app.nest.get(OperationLedger).declareGap(gap)]);
    letPass(1000);
    // The app's own statements are let in, and each of these takes as long as one of the module's.
    for (let n = 0; n < 10; n++) await app.count(Note);
    await stranger.rollBack();
    await own;

    const [record] = await app.dataSource.manager.find(IdempotencyRecord);
    expect(record.response).toBeNull();
    expect(await app.dataSource.query('SELECT id FROM idempotency_gap')).toHaveLength(1);
  });

  it('give up on a transaction that may be waiting for them', async () => {
    const stranger = await stall();
    const message = messageOf(erase());
    letPass(10_000);

    const given = await message;
    await stranger.rollBack();
    expect(given).toContain("holds SQLite's one connection");
  });

  it('join the transaction that they are called in', async () => {
    await app.play(() => ({ secret: 2 }));
    await messageOf(
      app.dataSource.transaction(() => erase().then(() => Promise.reject(new Error()))),
    );

    expect(await erase()).toBeGreaterThan(0);
  });
});
