import { Controller } from '@nestjs/common';
import fc from 'fast-check';
import { SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, isServer, TestDatabase } from '../../support/index.js';
import { Note, Stage, StageController } from '../transaction/stage.js';
import { Balance, handlers, MARK, OPENING_BALANCES, perform } from './generated-handlers.js';
import { Relay } from './relay.js';

const RUNS = { seed: 17, numRuns: 60 };

@Controller('bare')
@SkipIdempotency()
class BareController extends StageController {}

describeEach(databases, 'a generated handler', (name) => {
  const database = new TestDatabase(name);
  const relay = isServer(name) ? new Relay(database) : undefined;
  const app = new Stage(
    { database: relay ?? database },
    {
      entities: [Note, Balance],
      controllers: [BareController],
      idempotency: { everyRoute: true },
      // better-sqlite3 would otherwise prepare a repeated statement only once.
      typeorm: { statementCacheSize: 0 },
    },
  );
  beforeAll(async () => {
    await database.create();
    await relay?.start();
    await app.start();
  });
  afterAll(async () => {
    await app.close();
    await relay?.close();
    await database.drop();
  });

  /** Gives the marks that reach the database during `work`: on the wire, or in SQLite's engine. */
  async function marksSentDuring(work: () => Promise<unknown>): Promise<string[]> {
    if (relay) {
      relay.sent = '';
      await work();
      return relay.sent.match(MARK) ?? [];
    }
    const prepare = jest.spyOn(app.dataSource.driver.databaseConnection, 'prepare');
    try {
      await work();
      return prepare.mock.calls.flatMap(([text]) => text.match(MARK) ?? []);
    } finally {
      prepare.mockRestore();
    }
  }

  const readRows = () => app.dataSource.manager.find(Balance, { order: { name: 'ASC' } });

  async function run(route: string, { steps, throws }) {
    await app.dataSource.query('DELETE FROM balance');
    await app.dataSource.manager.insert(Balance, OPENING_BALANCES);
    let seen, error, reply;
    const marks = await marksSentDuring(async () => {
      reply = await app.play(async ({ manager }) => {
        seen = await perform(manager, steps).catch((thrown) => Promise.reject((error = thrown)));
        if (throws) throw new Error('Failed on purpose.');
      }, route);
    });
    const outcome = { status: reply.status, error, seen, marks, rows: await readRows() };
    return { outcome, retry: reply.retry };
  }

  it('sends each statement once, and reads and writes the same, under the decorator', async () => {
    let statements = 0;
    const property = fc.asyncProperty(handlers, async (handler) => {
      const { outcome: bare } = await run('/bare/plain', handler);
      const { outcome, retry } = await run('/attempt', handler);
      expect(outcome.marks).toEqual([...new Set(outcome.marks)]);

      expect(outcome).toEqual(handler.throws ? { ...bare, rows: OPENING_BALANCES } : bare);
      await retry();
      expect(await readRows()).toEqual(outcome.rows);
      statements += outcome.marks.length;
    });

    await fc.assert(property, RUNS);
    expect(statements).toBeGreaterThan(RUNS.numRuns);
  });

  it('does the same under everyRoute even if it throws, and its retry writes nothing', async () => {
    let thrownAfterWriting = 0;
    const property = fc.asyncProperty(handlers, async (handler) => {
      const { outcome: bare } = await run('/bare/plain', handler);
      const { outcome, retry } = await run('/plain', handler);

      expect(outcome).toEqual(bare);
      expect((await retry()).status).toBe(bare.status);
      expect(await readRows()).toEqual(bare.rows);
      const hasWritten = JSON.stringify(bare.rows) !== JSON.stringify(OPENING_BALANCES);
      if (handler.throws && hasWritten) thrownAfterWriting++;
    });

    await fc.assert(property, RUNS);
    expect(thrownAfterWriting).toBeGreaterThan(2);
  });
});
