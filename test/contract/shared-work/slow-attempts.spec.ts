import type { EntityManager } from 'typeorm';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeEach, Gate, serverDatabases, until } from '../../support/index.js';
import { Counter, counterValue, playMany, useRoutes } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';
import { follow } from './follow.js';

/** Longer than a read waits for a handler that is not known to write. */
const SLOW = 1300;

const OTHER_ROUTES = ['/ambient', '/not-ambient', '/plain'];

let queries = 0;

/** Each test has a query of its own, since the module remembers what followed one. */
function newQuery() {
  const alias = `c${queries++}`;
  const read = (manager: EntityManager, id = 1) =>
    manager.createQueryBuilder(Counter, alias).where({ id }).getOne();
  const increment = async ({ manager }, id = 1) => {
    const { value } = await read(manager, id);
    await manager.update(Counter, id, { value: value + 1 });
  };
  return { read, increment };
}

describeEach(serverDatabases, 'beside a slow attempt that has changed a row', (database) => {
  const app = useRoutes(database);

  /** Runs `others` while an attempt that has run `first` is open. They may let it end. */
  async function beside<T>(first, others: (end: () => void) => Promise<T>): Promise<T> {
    const open = new Gate();
    const holder = app.play((injected) => first(injected).then(() => open.pass()));
    await open.reached;
    const result = await others(() => open.open());
    open.open();
    expect((await holder).status).toBe(201);
    return result;
  }

  /** The request's read comes while the attempt is open, and the attempt stays so for a while. */
  const outwait = (handler, route: string) => async (end: () => void) => {
    let hasBegun = false;
    const reply = app.play((injected) => ((hasBegun = true), handler(injected)), route);
    await until(() => hasBegun);
    await sleep(SLOW);
    end();
    return reply;
  };

  it('more checkouts than the pool holds are served, if they only read that row', async () => {
    const { read, increment } = newQuery();
    const statuses = await beside(increment, () =>
      playMany(app, '/ambient', 60, async ({ manager, notes }, n) => {
        await notes.insert({ text: `${n}` });
        await read(manager);
      }),
    );

    expect([statuses, await app.count(Note)]).toEqual([Array(60).fill(201), 60]);
  });

  it('a handler may read that row any number of times, and change another', async () => {
    const { read, increment } = newQuery();
    const reply = await beside(increment, () =>
      app.play(async (injected) => {
        for (let n = 0; n < 100; n++) await read(injected.manager);
        await increment(injected, 2);
      }, '/plain'),
    );

    expect([reply.status, await counterValue(app, 2)]).toEqual([201, 1]);
  });

  it('a callback that the attempt waits for is served', async () => {
    const { read, increment } = newQuery();
    const reply = await app.play(async (injected) => {
      await increment(injected);
      return { callback: (await app.play(({ manager }) => read(manager), '/plain')).status };
    });

    expect([reply.status, reply.json]).toEqual([201, { callback: 201 }]);
  });

  it('the same operation waits for it, and loses no update', async () => {
    const { increment } = newQuery();
    const reply = await beside(increment, outwait(increment, '/attempt'));

    expect([reply.status, await counterValue(app)]).toEqual([201, 2]);
  });

  it.each(OTHER_ROUTES)('so does %s, if it has made such a change before', async (route) => {
    const { increment } = newQuery();
    await app.play((injected) => increment(injected, 2), route);
    const reply = await beside(increment, outwait(increment, route));

    expect([reply.status, await counterValue(app)]).toEqual([201, 2]);
  });

  it('so does a statement that reads and writes at once', async () => {
    const book = ({ manager }) =>
      manager.query(
        `insert into counter (id, value) select 9, 1 from note where not exists (select 1 from counter where id = 9)`,
      );
    await app.dataSource.manager.insert(Note, { text: 'one' });
    await app.dataSource.manager.delete(Counter, 9);
    const reply = await beside(book, outwait(book, '/plain'));

    expect([reply.status, await counterValue(app, 9)]).toEqual([201, 1]);
  });

  it('so does work that goes on after its answer', async () => {
    const { increment } = newQuery();
    const answered = new Gate();
    let late: Promise<void>;
    await beside(increment, async () => {
      const start = (injected) => void (late = answered.pass().then(() => increment(injected)));
      await app.play(start, '/plain');
      answered.open();
      await sleep(SLOW);
    });
    await late;

    expect(await counterValue(app)).toBe(2);
  });

  it('a wait that has run out does not shorten the wait for a later attempt', async () => {
    const { read, increment } = newQuery();
    await beside(increment, () => app.play(({ manager }) => read(manager), '/plain'));
    const [, reply] = await follow(app, increment, increment, '/plain');

    expect([reply.status, await counterValue(app)]).toEqual([201, 3]);
  });

  it('a stale read refuses the write of a job that the request runs', async () => {
    const { read, increment } = newQuery();
    const reply = await beside(increment, () =>
      app.play(async ({ manager, idempotency }) => {
        const { value } = await read(manager);
        const job = { account: 'alice', operation: 'set', key: 'k', input: {} };
        await idempotency.run(job, () => manager.update(Counter, 1, { value: value + 1 }));
      }, '/plain'),
    );

    expect([reply.status, await counterValue(app)]).toEqual([500, 1]);
  });

  it.each(OTHER_ROUTES)(
    'the first such change on %s is refused, and the next waits',
    async (route) => {
      const { increment } = newQuery();
      const statuses = await beside(increment, async (end) => [
        (await app.play(increment, route)).status,
        (await outwait(increment, route)(end)).status,
      ]);

      expect([statuses, await counterValue(app)]).toEqual([[500, 201], 2]);
    },
  );
});
