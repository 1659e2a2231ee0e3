import { HttpException } from '@nestjs/common';
import { OperationLedger } from 'nestjs-typeorm-idempotency';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect, createServer as createHttp2Server } from 'node:http2';
import { DataSource, type EntityManager } from 'typeorm';
import { databases, describeEach, isServer, useDatabase } from '../../support/index.js';
import { useRoutes } from '../adoption/routes.js';
import { type Handler, messageOf, Note } from '../transaction/stage.js';

let texts = 0;
const note = () => ({ text: `note ${texts++}` });
const insertRaw = (on) => on.query(`INSERT INTO note (text) VALUES ('${note().text}')`);

const WRITES: [string, (manager: EntityManager) => Promise<unknown>][] = [
  ['a save()', (manager) => manager.save(Note, note())],
  ['an insert()', (manager) => manager.insert(Note, note())],
  ['a raw write', insertRaw],
  [
    'a transaction()',
    (m) => m.transaction((inner) => inner.transaction((i) => i.save(Note, note()))),
  ],
];

describeEach(databases, 'a key', (database) => {
  const app = useRoutes(database, { typeorm: { cache: true } });
  const otherDatabase = useDatabase(database);
  const calls: string[] = [];
  const provider = createServer(({ method }, response) => response.end(String(calls.push(method))));
  const url = () => `http://127.0.0.1:${provider.address().port}`;
  beforeAll(() => once(provider.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => void provider.close().closeAllConnections());
  beforeEach(() => void calls.splice(0));

  /** Runs `handler`, fails with `status` and retries. Gives the number of runs. */
  async function runsOf(handler: Handler, route: string, status = 500): Promise<number> {
    let runs = 0;
    const first = await app.play(async (injected) => {
      runs++;
      await handler(injected);
      throw new HttpException(`Run ${runs} failed.`, status);
    }, route);
    const retry = await first.retry();

    expect([first.status, first.json.message]).toEqual([status, 'Run 1 failed.']);
    expect([retry.status, retry.replayed]).toEqual([status, runs === 1]);
    return runs;
  }

  describe.each(['/not-ambient', '/not-ambient-ledger'])('on %s', (route) => {
    it.each(WRITES)('is spent by %s, whose error is then its answer', async (_, write) => {
      expect(await runsOf(({ manager }) => write(manager), route)).toBe(1);
      expect(await runsOf(({ manager }) => write(manager), route, 401)).toBe(1);
      expect(await app.count(Note)).toBe(2);
    });

    it.each<[string, Handler]>([
      ['reads', ({ notes }) => notes.find().then(() => notes.query('SELECT COUNT(*) FROM note'))],
      [
        'a transaction() that only reads',
        ({ manager }) => manager.transaction((m) => m.find(Note)),
      ],
      [
        'a transaction() that rolls back',
        ({ manager }) =>
          messageOf(
            manager.transaction((m) => m.save(Note, note()).then(() => Promise.reject(Error()))),
          ),
      ],
      ['a refused statement', ({ notes }) => messageOf(notes.insert({ text: null }))],
      [
        'the query cache',
        ({ notes }) => notes.find({ cache: { id: note().text, milliseconds: 1 } }),
      ],
      ['a write in its transaction', ({ idempotency }) => insertRaw(idempotency.current().manager)],
    ])('stays free after %s', async (_, handler) => {
      expect(await runsOf(handler, route)).toBe(2);
      expect(await app.count(Note)).toBe(0);
    });

    it('replays a success', async () => {
      const first = await app.play(({ notes }) => notes.save(note()), route);

      expect([first.status, (await first.retry()).text]).toEqual([201, first.text]);
      expect(await app.count(Note)).toBe(1);
    });
  });

  describe.each(['/attempt', '/ledger', '/external', '/not-ambient'])('on %s', (route) => {
    it.each(WRITES.slice(0, 2))(
      'is spent by %s on a data source made on demand',
      async (_, write) => {
        let rows = 0;
        const handler = async ({ notes }) => {
          if (route !== '/not-ambient') await notes.save(note());
          const options = { ...otherDatabase.options, entities: [Note] };
          const tenant = await new DataSource(options).initialize();
          try {
            await tenant.synchronize(true);
            await write(tenant.manager);
            rows += await tenant.manager.count(Note);
          } finally {
            await tenant.destroy();
          }
        };

        expect([await runsOf(handler, route), rows, await app.count(Note)]).toEqual([1, 1, 0]);
      },
    );
  });

  const post = (headers = {}) => fetch(url(), { method: 'POST', headers });
  const put = (headers = {}) => once(request(url(), { method: 'PUT', headers }).end(), 'response');

  it.each<[string, () => Promise<unknown>, number]>([
    ['a POST by fetch', post, 1],
    ['a PUT by http', put, 1],
    [
      "a call under a key that Stripe's SDK made up",
      () => put({ 'Idempotency-Key': 'stripe-node-retry-1' }),
      1,
    ],
    ['a GET', () => fetch(url()), 2],
    ["a fetch under the app's own key", () => post({ 'Idempotency-Key': 'order-1' }), 2],
    ["an http call under the app's own key", () => put({ 'idempotency-key': 'order-1' }), 2],
  ])(
    'after a saved mark and %s, sends it again only if that is safe',
    async (_, call, expected) => {
      await runsOf(({ notes }) => notes.save(note()).then(() => call()), '/attempt');
      expect(calls.splice(0)).toHaveLength(expected);

      await runsOf(() => call(), '/not-ambient');
      expect(calls).toHaveLength(expected);
      expect(await app.count(Note)).toBe(0);
    },
  );

  // Earlier versions of Node do not announce such a call.
  if (process.versions.node.localeCompare('24.1', 'en', { numeric: true }) >= 0) {
    it('is spent by a POST over HTTP/2', async () => {
      const server = createHttp2Server((_, response) => response.end());
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const client = connect(`http://127.0.0.1:${server.address().port}`);
      const call = () => once(client.request({ ':method': 'POST' }).end().resume(), 'close');
      const runs = await runsOf(call, '/not-ambient').finally(() => {
        client.close();
        server.close();
      });

      expect(runs).toBe(1);
    });
  }

  it('is not spent by a call before the first write, or by one under `external`', async () => {
    expect(await runsOf(({ notes }) => post().then(() => notes.save(note())), '/attempt')).toBe(2);
    const callAndFail = ({ notes }) =>
      notes.save(note()).then(() => post().then(() => Promise.reject(Error())));

    // It has rules of its own: this provider remembers no key, so the retry waits for a person.
    expect((await (await app.play(callAndFail, '/external')).retry()).status).toBe(423);
  });

  it.each(['/attempt', '/not-ambient'])(
    'is not spent on %s by work that stands alone',
    async (route) => {
      const job = { account: 'alice', operation: 'job', key: route };
      const handler = async ({ idempotency, notes }) => {
        await idempotency.run(job, () => notes.save(note()).then(() => post().then(() => 'done')));
        if (isServer(database))
          await idempotency.outside(() => notes.save(note()).then(() => post()));
      };

      expect(await runsOf(handler, route)).toBe(2);
      expect(await app.count(Note)).toBe(isServer(database) ? 3 : 1);
    },
  );

  it.each([
    ['/not-ambient', 'stage.not-ambient'],
    ['/not-ambient-ledger', 'stage.not-ambient-ledger'],
  ])(
    'on %s has an unknown status after a server error, and a failed one after a refusal',
    async (route, operation) => {
      const states = [];
      for (const status of [500, 402]) {
        const key = `status-${status}`;
        const fail = () => Promise.reject(new HttpException('No.', status));
        await app.play(({ notes }) => notes.save(note()).then(fail), route, key);
        states.push(
          (await app.nest.get(OperationLedger).find({ account: 'alice', operation, key })).state,
        );
      }

      expect(states).toEqual(['unknown', 'failed']);
    },
  );

  it('is spent by a call in an attempt that cannot see newer rows, which still commits', async () => {
    const handler = ({ notes }) => notes.save(note()).then(() => post().then(() => 'done'));
    const first = await app.play(handler, '/serializable-ledger');

    expect([first.status, (await first.retry()).replayed]).toEqual([201, true]);
    expect(await runsOf(handler, '/serializable-ledger')).toBe(1);
    expect([calls.length, await app.count(Note)]).toEqual([2, 1]);
  });
});
