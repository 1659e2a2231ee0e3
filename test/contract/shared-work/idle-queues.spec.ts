import { Controller, Get, Inject } from '@nestjs/common';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Column,
  Entity,
  EntityManager,
  LessThan,
  Like,
  MoreThan,
  PrimaryGeneratedColumn,
} from 'typeorm';
import { describeEach, Gate, serverDatabases, until } from '../../support/index.js';
import { barrier } from '../adoption/barrier.js';
import { Counter, counterValue, playMany, useRoutes } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';
import { follow } from './follow.js';
import { QUEUES } from './queues.js';

@Entity('booking')
class Booking {
  @PrimaryGeneratedColumn() id: number;
  @Column('int') room: number;
  @Column('int', { default: 0 }) start: number;
  @Column('int', { default: 0 }) end: number;
}

@Controller()
class ReadController {
  @Inject(EntityManager) manager: EntityManager;

  @Get('counter')
  counter() {
    return this.manager.findOneBy(Counter, { id: 1 });
  }
}

type Task = (manager: EntityManager) => Promise<unknown>;

const increment: Task = async (manager) => {
  const counter = await manager.findOneByOrFail(Counter, { id: 1 });
  await manager.save(Counter, { id: 1, value: counter.value + 1 });
};

const book =
  (room: number, start: number, end: number): Task =>
  async (manager) => {
    if (await manager.existsBy(Booking, { room, start: LessThan(end), end: MoreThan(start) }))
      return;
    await manager.insert(Booking, { room, start, end });
  };

const audit = (text: string) => (manager) => manager.insert(Note, { text });

/** It is right without any queue. */
const bump = async (manager: EntityManager, id: number) => {
  await manager.findOneByOrFail(Counter, { id });
  await manager.increment(Counter, { id }, 'value', 1);
};

describeEach(serverDatabases, 'a request that finds a queue idle', (database) => {
  const options = { entities: [Booking], controllers: [ReadController] };
  const app = useRoutes(database, options);
  const impatient = useRoutes(database, { ...options, idempotency: { connectionTimeout: 300 } });
  afterEach(() => app.dataSource.manager.clear(Booking));

  async function inTurn(first: Task, second: Task, route?: string, queue = 'p-limit 6') {
    const run = QUEUES[queue]();
    const queued = (task: Task) => (injected) => run(() => task(injected.manager));
    const replies = await follow(app, queued(first), queued(second), route);
    expect(replies.map(({ status }) => status)).toEqual([201, 201]);
  }

  describe.each(Object.keys(QUEUES))('%s', (queue) => {
    it.each(['/attempt', '/not-ambient', '/plain'])('loses no update on %s', async (route) => {
      await inTurn(increment, increment, route, queue);

      expect(await counterValue(app)).toBe(2);
    });
  });

  it('sees an overlapping booking, though it asks for other times', async () => {
    await inTurn(book(7, 10, 20), book(7, 15, 25));

    expect(await app.count(Booking)).toBe(1);
  });

  it('counts a row that matches its pattern', async () => {
    const next: Task = async (manager) => {
      const count = await manager.countBy(Note, { text: Like('INV-%') });
      await manager.insert(Note, { text: `INV-${count + 1}` });
    };
    await inTurn(next, next);

    expect(await app.texts()).toEqual(['INV-1', 'INV-2']);
  });

  it('finds a row that was missing, under the id that it asks for', async () => {
    const findOrCreate: Task = async (manager) =>
      (await manager.findOneBy(Counter, { id: 9 })) ?? manager.insert(Counter, { id: 9, value: 1 });
    await inTurn(findOrCreate, findOrCreate);

    expect(await counterValue(app, 9)).toBe(1);
  });

  it('takes the next number', async () => {
    const next: Task = async (manager) => {
      const [{ last }] = await manager.query('select coalesce(max(room), 0) as last from booking');
      await manager.insert(Booking, { room: Number(last) + 1, start: 0, end: 0 });
    };
    await inTurn(next, next);

    const bookings = await app.dataSource.manager.find(Booking, { order: { id: 'ASC' } });
    expect(bookings.map(({ room }) => room)).toEqual([1, 2]);
  });

  it('sees the change, though it had written other rows', async () => {
    const run = QUEUES['p-queue']();
    const audited = (text: string) => (injected) =>
      audit(text)(injected.manager).then(() => run(() => increment(injected.manager)));
    const replies = await follow(app, audited('first'), audited('second'));

    expect([...replies.map(({ status }) => status), await counterValue(app)]).toEqual([
      201, 201, 2,
    ]);
  });

  it('goes on when the attempt before it rolls back, and keeps its own key free', async () => {
    const fail = () => Promise.reject(new Error('Failed on purpose.'));
    let runs = 0;
    const failOnce = ({ manager }) => increment(manager).then(() => (runs++ === 0 ? fail() : {}));
    const [first, second] = await follow(
      app,
      ({ manager }) => increment(manager),
      failOnce,
      '/attempt',
      fail,
    );
    const retry = await second.retry();

    expect([first.status, runs, retry.status, await counterValue(app)]).toEqual([500, 2, 201, 1]);
  });

  it('fails, and changes nothing, if that attempt stays open for too long', async () => {
    const open = new Gate();
    const first = impatient.play(({ manager }) => increment(manager).then(() => open.pass()));
    await open.reached;
    const second = await impatient.play(({ manager }) => increment(manager));
    open.open();

    expect([(await first).status, second.status]).toEqual([201, 500]);
    expect([(await second.retry()).status, await counterValue(impatient)]).toEqual([201, 2]);
  });

  it('refuses a statement that reads and writes at once, if its wait runs out', async () => {
    const open = new Gate();
    const bookOnce = ({ manager }) =>
      manager.query(
        `insert into booking (room) select 7 from counter
        where id = 1 and not exists (select 1 from booking where room = 7)`,
      );
    const first = impatient.play((injected) => bookOnce(injected).then(() => open.pass()));
    await open.reached;
    const second = await impatient.play(bookOnce, '/plain');
    open.open();

    expect([(await first).status, second.status]).toEqual([201, 500]);
    expect(await impatient.count(Booking)).toBe(1);
  });

  describe('beside an open attempt', () => {
    const parentAndChild = (text: string) => async (manager) => {
      await manager.findOneBy(Note, { id: 1000 });
      await manager.insert(Note, { text });
    };
    const readOneAndChange = (id: number) => async (manager) => {
      await manager.findOneBy(Counter, { id: 1 });
      await manager.update(Counter, id, { value: 1 });
    };
    const signUp = (text: string) => async (manager) => {
      await manager.existsBy(Note, { text });
      await manager.insert(Note, { text });
    };
    const listAndAdd = (room: number) => async (manager) => {
      const query = manager.createQueryBuilder(Booking, 'b').where({ room });
      await query.andWhere('(b.start = 1 OR b.start = 2)').getCount();
      await manager.insert(Booking, { room, start: 1, end: 2 });
    };
    const listAll = (text: string) => async (manager) => {
      await manager.find(Note);
      await manager.insert(Note, { text });
    };
    const addAndList = (start: number) => async (manager) => {
      await manager.insert(Booking, { room: 7, start, end: start });
      await manager.findBy(Booking, { room: 7 });
    };

    it.each<[string, Task, Task]>([
      ['another row', increment, (manager) => manager.save(Counter, { id: 2, value: 1 })],
      ['another value of a column', signUp('ann'), signUp('bob')],
      ['another customer', listAndAdd(7), listAndAdd(8)],
      ['a whole table that both add to', listAll('a'), listAll('b')],
      ['another room', book(7, 10, 20), book(8, 10, 20)],
      ['a row that both only read, beside an insert', parentAndChild('a'), parentAndChild('b')],
      ['a row that both only read, beside an update', readOneAndChange(2), readOneAndChange(3)],
      ['a list that both have added to', addAndList(1), addAndList(2)],
    ])('does not wait to read %s', async (_, first, second) => {
      const open = new Gate();
      const holder = app.play(({ manager }) => first(manager).then(() => open.pass()));
      await open.reached;
      const other = await app.play(({ manager }) => second(manager));
      open.open();

      expect([other.status, (await holder).status]).toEqual([201, 201]);
    });

    it('a GET sees the rows as they were, at once', async () => {
      const open = new Gate();
      const holder = app.play(({ manager }) => increment(manager).then(() => open.pass()));
      await open.reached;
      const reply = await app.get('/counter');
      open.open();

      expect([reply.status, reply.json, (await holder).status]).toEqual([
        200,
        { id: 1, value: 0 },
        201,
      ]);
    });
  });

  it('may read, though that attempt stays open for too long', async () => {
    const open = new Gate();
    const first = impatient.play(({ manager }) => increment(manager).then(() => open.pass()));
    await open.reached;
    const second = await impatient.play(async ({ manager, notes }) => {
      await manager.findOneBy(Counter, { id: 1 });
      await notes.save({ text: 'read' });
    });
    open.open();

    expect([(await first).status, second.status]).toEqual([201, 201]);
  });

  it.each<[string, Task]>([
    ['reads', (manager) => manager.findOneBy(Counter, { id: 2 })],
    ['changes', (manager) => manager.increment(Counter, { id: 2 }, 'value', 1)],
  ])('does not deadlock with an attempt that %s its own row next', async (_, next) => {
    const written = new Gate();
    const statuses = playMany(app, '/attempt', 2, async ({ manager }, n) => {
      await manager.findOneBy(Counter, { id: n + 1 });
      await manager.update(Counter, n + 1, { value: 6 });
      await written.pass();
      await (n === 0 ? next(manager) : manager.findOneBy(Counter, { id: 1 }));
    });
    await until(() => written.arrivals === 2);
    written.open();

    expect(await Promise.race([statuses, sleep(20_000, 'stalled', { ref: false })])).toEqual([
      201, 201,
    ]);
  });

  it('is served when the attempt that it waits for is waiting for a third', async () => {
    const [open, started] = [new Gate(), new Gate()];
    const first = app.play(({ manager }) => bump(manager, 2).then(() => open.pass()));
    await open.reached;
    const second = app.play(async ({ manager }) => {
      await bump(manager, 1);
      await Promise.all([bump(manager, 2), started.pass()]);
    });
    await started.reached;
    const third = app.play(async ({ manager }) => {
      await audit('third')(manager);
      await bump(manager, 1);
    });
    await Promise.race([third, sleep(100)]);
    [open, started].forEach((gate) => gate.open());
    const replies = await Promise.all([first, second, third]);

    expect(replies.map(({ status }) => status)).toEqual([201, 201, 201]);
    expect([await counterValue(app, 1), await counterValue(app, 2)]).toEqual([2, 2]);
  });

  it('does not keep the pool from the attempt that it waits for', async () => {
    const open = new Gate();
    const holder = app.play(async ({ manager, idempotency }) => {
      await bump(manager, 1);
      await open.pass();
      await idempotency.outside(() => audit('outside')(manager));
    });
    await open.reached;
    let begun = 0;
    const statuses = playMany(app, '/plain', 12, ({ manager }) =>
      manager.transaction((inner) => (begun++, inner.findOneByOrFail(Counter, { id: 1 }))),
    );
    await until(() => begun >= 9);
    open.open();

    expect([(await holder).status, await statuses]).toEqual([201, Array(12).fill(201)]);
  });

  it('is served in a burst that reads and changes one row after another', async () => {
    const [ids, allHaveLocked] = [[3, 4, 5, 6], barrier(4)];
    await app.dataSource.manager.save(
      Counter,
      ids.map((id) => ({ id, value: 0 })),
    );
    const statuses = await playMany(app, '/attempt', 4, async ({ manager }, n) => {
      await audit(`${n}`)(manager);
      await bump(manager, ids[n]);
      await allHaveLocked();
      await bump(manager, 1);
    });

    expect([statuses, await counterValue(app)]).toEqual([Array(4).fill(201), 4]);
  });

  it('is served in a burst of transfers both ways, with no queue at all', async () => {
    const statuses = await playMany(app, '/attempt', 30, async ({ manager, notes }, n) => {
      await notes.save({ text: `${n}` });
      await notes.findBy({ text: `${n}` });
      for (const id of n % 2 ? [1, 2] : [2, 1]) await manager.findOneByOrFail(Counter, { id });
      for (const id of [1, 2]) await manager.increment(Counter, { id }, 'value', 1);
    });

    expect([statuses, await counterValue(app)]).toEqual([Array(30).fill(201), 30]);
  });
});
