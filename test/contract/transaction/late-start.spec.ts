import { ConflictException } from '@nestjs/common';
import { Socket } from 'node:net';
import { Like } from 'typeorm';
import { held } from '../../support/held.js';
import {
  databases,
  describeEach,
  Gate,
  isServer,
  serverDatabases,
  until,
} from '../../support/index.js';
import { barrier } from '../adoption/barrier.js';
import { Counter, playMany, postgresOnly, useRoutes } from '../adoption/routes.js';
import { messageOf, Note } from './stage.js';

describeEach(databases, 'a handler that has only read', (database) => {
  const app = useRoutes(database, isServer(database) ? { typeorm: { poolSize: 2 } } : {});

  it('holds no connection, so more of them wait at once than the pool has', async () => {
    const gate = new Gate();
    const statuses = playMany(app, '/attempt', 12, async ({ notes }, n) => {
      await notes.find();
      await gate.pass();
      await notes.save({ text: `${n}` });
    });
    await until(() => gate.arrivals === 12);
    const { connections } = await held(app.database, app.dataSource);
    gate.open();

    expect([connections, await statuses]).toEqual([0, Array(12).fill(201)]);
    expect(await app.count(Note)).toBe(12);
  });
});

describeEach(databases, '`maxRunning`', (database) => {
  const idempotency = { maxRunning: 2, connectionTimeout: 300 };
  const app = useRoutes(database, { idempotency });

  it('refuses a further request before its handler starts, and still replays', async () => {
    const done = await app.play(({ notes }) => notes.save({ text: 'done' }));
    const gate = new Gate();
    const running = playMany(app, '/attempt', 2, () => gate.pass());
    await until(() => gate.arrivals === 2);
    const excess = await app.play(() => gate.pass());
    const replay = await done.retry();
    const { arrivals } = gate;
    gate.open();

    expect([excess.json.code, arrivals, replay.replayed]).toEqual(['idempotency_busy', 2, true]);
    expect([await running, (await excess.retry()).status]).toEqual([[201, 201], 201]);
  });
});

describeEach(serverDatabases, 'a handler that gets no connection in time', (database) => {
  const idempotency = { connectionTimeout: 300 };
  const app = useRoutes(database, { typeorm: { poolSize: 1 }, idempotency });

  it.each([
    ['/attempt', 'idempotency_busy'],
    ['/external', 'idempotency_timeout'],
  ])('is rolled back on %s with %s, even if it swallows the error', async (route, code) => {
    const gate = new Gate();
    const reply = app.play(
      ({ notes }) => gate.pass().then(() => messageOf(notes.save({ text: 'late' }))),
      route,
    );
    await gate.reached;
    const runner = app.dataSource.createQueryRunner();
    await runner.connect();
    gate.open();
    const { json } = await reply;
    await runner.release();

    expect([json.code, await app.texts()]).toEqual([code, []]);
  });
});

describeEach(postgresOnly, 'a read that picks a function with effects', (database) => {
  const app = useRoutes(database);

  it('joins the attempt, though a query builder made it', async () => {
    await app.database.query(`CREATE FUNCTION add_note() RETURNS int LANGUAGE sql
      AS $$ INSERT INTO note (text) VALUES ('added') RETURNING id $$`);
    await app.playAndFail(({ manager }) =>
      manager.createQueryBuilder(Counter, 'c').select('add_note()').where('id = 1').getRawMany(),
    );

    expect(await app.texts()).toEqual([]);
  });
});

describeEach(postgresOnly, 'the round trips of an attempt', (database) => {
  const packets = new Map<Socket, string[]>();
  function stream() {
    const socket = new Socket();
    packets.set(socket, []);
    socket.once('connect', () =>
      socket.prependListener('data', (packet) =>
        packets.get(socket).push(packet.toString('latin1')),
      ),
    );
    return socket;
  }
  const app = useRoutes(database, { typeorm: { poolSize: 1, extra: { stream } } });

  it('are two for each statement, with its BEGIN or savepoint, and one for the commit', async () => {
    const insert = (texts) =>
      app.play(async ({ notes }) => {
        for (const text of texts) await messageOf(notes.insert({ text }));
      });
    await insert(['first']);
    for (const received of packets.values()) received.length = 0;
    await insert(['a', 'b', 'c']);

    const [pooled] = packets.values();
    const readyForQuery = pooled.join('').split('Z\0\0\0\x05');
    expect(readyForQuery.length - 1).toBe(7);
    expect(await app.texts()).toEqual(['a', 'b', 'c', 'first']);
  });
});

const mysqls = serverDatabases.filter((database) => database !== 'postgres');

describeEach(mysqls, 'a transaction() that follows a write', (database) => {
  const app = useRoutes(database);
  const lock = { mode: 'pessimistic_write' } as const;

  it('lets one caller insert the row that it locked as missing', async () => {
    const allHaveWritten = barrier(4);
    const statuses = await playMany(app, '/attempt', 4, async ({ manager }, n) => {
      await manager.save(Note, { text: `visit ${n}` });
      await allHaveWritten();
      await manager.transaction(async (inner) => {
        if (await inner.findOne(Counter, { where: { id: 3 }, lock })) throw new ConflictException();
        await inner.upsert(Counter, { id: 3, value: n }, ['id']);
      });
    });

    // Gap locks end the others in a deadlock, as they do without the module.
    expect(statuses.filter((status) => status === 201)).toHaveLength(1);
    expect(await app.count(Note)).toBe(1);
  });

  it("sees what a lock's last holder committed, after an earlier transaction()", async () => {
    const allHaveRead = barrier(4);
    const statuses = await playMany(app, '/attempt', 4, async ({ manager }, n) => {
      await manager.transaction(async (inner) => {
        await inner.insert(Counter, { id: 10 + n, value: 0 });
        await inner.find(Note);
      });
      await allHaveRead();
      await manager.transaction(async (inner) => {
        await inner.findOne(Counter, { where: { id: 1 }, lock });
        if (await inner.countBy(Note, { text: Like('booking%') })) throw new ConflictException();
        await inner.save(Note, { text: `booking ${n}` });
      });
    });

    expect(statuses).toEqual([201, 409, 409, 409]);
    expect(await app.count(Note)).toBe(1);
  });
});
