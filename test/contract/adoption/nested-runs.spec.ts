import { databases, describeEach, serverDatabases } from '../../support/index.js';
import { messageOf } from '../transaction/stage.js';
import { playMany, ROUTES, useRoutes } from './routes.js';

let jobs = 0;
const newJob = () => ({ account: 'alice', operation: 'receipt', key: `job-${jobs++}` });

async function writeAndRun({ notes, idempotency }, n = 0) {
  await notes.save({ text: `outer ${n}` });
  await idempotency.run(newJob(), () => notes.save({ text: `inner ${n}` }));
}

describeEach(serverDatabases, 'a service that calls run()', (database) => {
  describe('on the default pool', () => {
    const app = useRoutes(database);

    describe.each(ROUTES)('on %s', (route) => {
      it('commits the job by itself, and replays it to the retry of a failed request', async () => {
        const job = newJob();
        let runs = 0;
        const reply = await app.play(async ({ notes, idempotency }) => {
          await idempotency.run(job, () => notes.save({ text: `run ${++runs}` }));
          throw new Error('Failed on purpose.');
        }, route);

        expect([reply.status, (await reply.retry()).status]).toEqual([500, 500]);
        expect(await app.texts()).toEqual(['run 1']);
      });

      it('keeps its own writes when the job fails', async () => {
        const { text } = await app.play(async ({ notes, idempotency }) => {
          await notes.save({ text: 'before' });
          const message = await messageOf(
            idempotency.run(newJob(), async () => {
              await notes.save({ text: 'undone' });
              throw new Error('The job failed.');
            }),
          );
          await notes.save({ text: 'after' });
          return message;
        }, route);

        expect(text).toBe('The job failed.');
        expect(await app.texts()).toEqual(['after', 'before']);
      });

      it('serves more such requests than the pool has connections', async () => {
        expect(await playMany(app, route, 20, writeAndRun)).toEqual(Array(20).fill(201));
        expect(await app.texts()).toHaveLength(40);
      });
    });

    it("undoes the request's write and not the job's, and names each in current()", async () => {
      const names = [];
      await app.playAndFail(async (injected) => {
        const { idempotency } = injected;
        await writeAndRun(injected);
        names.push(await idempotency.run(newJob(), () => idempotency.current().operation));
        names.push(idempotency.current().operation);
      });

      expect(names).toEqual(['receipt', 'stage.attempt']);
      expect(await app.texts()).toEqual(['inner 0']);
    });

    it('refuses a job that calls itself', async () => {
      const job = newJob();
      const { text } = await app.play(({ idempotency }) =>
        idempotency.run(job, () => idempotency.run(job, () => 'ran').catch(({ code }) => code)),
      );

      expect(text).toBe('idempotency_key_in_progress');
    });
  });

  describe.each([
    ['a pool of 2', { typeorm: { poolSize: 2 } }],
    ['`maxRunning: 1`', { idempotency: { maxRunning: 1 } }],
  ])('with %s', (_, options) => {
    const app = useRoutes(database, options);

    it.each(ROUTES)('does not wait for its own request on %s', async (route) => {
      expect(await playMany(app, route, 3, writeAndRun)).toEqual([201, 201, 201]);
      expect(await app.texts()).toHaveLength(6);
    });
  });
});

describeEach(databases, 'run() with one connection', (database) => {
  const app = useRoutes(database, { typeorm: { poolSize: 1 }, idempotency: { timeout: '10s' } });

  it('says that it needs a second one once the request has written', async () => {
    const { text } = await app.play((injected) => messageOf(writeAndRun(injected)));

    expect(text).toContain('second connection');
    expect(await app.texts()).toEqual(['outer 0']);
  });

  it.each(ROUTES)('runs before the request writes on %s', async (route) => {
    await app.play(async ({ notes, idempotency }) => {
      await idempotency.run(newJob(), () => notes.save({ text: 'inner' }));
      await notes.save({ text: 'outer' });
    }, route);

    expect(await app.texts()).toEqual(['inner', 'outer']);
  });
});
