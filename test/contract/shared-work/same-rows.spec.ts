import {
  Column,
  Entity,
  type EntityManager,
  In,
  ManyToOne,
  PrimaryColumn,
  type Relation,
} from 'typeorm';
import { describeEach, Gate, serverDatabases } from '../../support/index.js';
import { Counter, ROUTES, useRoutes } from '../adoption/routes.js';
import { follow } from './follow.js';
import { QUEUES } from './queues.js';

@Entity('wallet')
class Wallet {
  @PrimaryColumn('int') number: number;
  @Column('int') owner: number;
  @Column('varchar') currency: string;
  @Column('int') balance: number;
  @ManyToOne(() => Counter, { createForeignKeyConstraints: false }) counter: Relation<Counter>;
}

@Entity('stock')
class Stock {
  @PrimaryColumn('int') shop: number;
  @PrimaryColumn('int') id: number;
  @Column('int') amount: number;
}

type Task = (manager: EntityManager) => Promise<unknown>;
type Read = (manager: EntityManager) => Promise<{ balance: number }>;

const byNumber: Read = (manager) => manager.findOneBy(Wallet, { number: 1 });
const byOwner: Read = (manager) => manager.findOneBy(Wallet, { owner: 7, currency: 'EUR' });
const blindDeposit: Task = (manager) => manager.increment(Wallet, { number: 1 }, 'balance', 10);
const depositAfter = (read: Read) => (manager) => read(manager).then(() => blindDeposit(manager));

describeEach(serverDatabases, 'a read of rows that an open attempt has changed', (database) => {
  const app = useRoutes(database, { entities: [Wallet, Stock] });
  const impatient = useRoutes(database, { idempotency: { connectionTimeout: 300 } });
  beforeEach(async () => {
    await app.dataSource.manager.save(Wallet, [
      { number: 1, owner: 7, currency: 'EUR', balance: 100, counter: { id: 2 } },
      { number: 2, owner: 1, currency: 'EUR', balance: 100, counter: { id: 1 } },
    ]);
    await app.dataSource.manager.save(Stock, [
      { shop: 1, id: 1, amount: 5 },
      { shop: 2, id: 1, amount: 5 },
    ]);
  });

  describe.each(ROUTES)('on %s, loses no update at an idle queue', (route) => {
    it.each<[string, Task, Read]>([
      ['after a write with no read', blindDeposit, byNumber],
      [
        'with other columns',
        depositAfter(byNumber),
        (manager) => manager.findOne(Wallet, { select: { balance: true }, where: { number: 1 } }),
      ],
      [
        'with a relation',
        depositAfter(byNumber),
        (manager) =>
          manager.findOne(Wallet, { relations: { counter: true }, where: { number: 1 } }),
      ],
      [
        'with a further condition',
        blindDeposit,
        (manager) => manager.findOneBy(Wallet, { owner: 7, number: 1 }),
      ],
      [
        'in a list',
        blindDeposit,
        async (manager) => (await manager.findBy(Wallet, { number: In([9, 1]) }))[0],
      ],
      [
        'in raw SQL',
        blindDeposit,
        async (manager) => (await manager.query('select balance\nFROM wallet Where NUMBER=1'))[0],
      ],
      [
        'after a write with a comment',
        (manager) =>
          manager.query('/* deposit */ update wallet set balance = 110 where number = 1'),
        byNumber,
      ],
      [
        'in a list with a row that it has changed itself',
        blindDeposit,
        async (manager) => {
          await manager.update(Wallet, 2, { balance: 0 });
          return (await manager.findBy(Wallet, { number: In([1, 2]) })).find((w) => w.number === 1);
        },
      ],
      ['by its key, after a read by its owner', depositAfter(byOwner), byNumber],
      [
        'with the same conditions in another order',
        depositAfter(byOwner),
        (manager) =>
          manager.createQueryBuilder(Wallet, 'w').where({ currency: 'EUR', owner: 7 }).getOne(),
      ],
      [
        'with the conditions of a write',
        (manager) => manager.increment(Wallet, { currency: 'EUR', owner: 7 }, 'balance', 10),
        byOwner,
      ],
    ])('%s', async (_, deposit, read) => {
      const run = QUEUES.fastq();
      const withdraw: Task = async (manager) => {
        const { balance } = await read(manager);
        await manager.update(Wallet, 1, { balance: balance - 1 });
      };
      const queued = (task: Task) => (injected) => run(() => task(injected.manager));
      const replies = await follow(app, queued(deposit), queued(withdraw), route);

      expect(replies.map(({ status }) => status)).toEqual([201, 201]);
      expect(await byNumber(app.dataSource.manager)).toMatchObject({ balance: 109 });
    });
  });

  it('does not find a row that was deleted', async () => {
    const [, second] = await follow(
      app,
      ({ manager }) => manager.delete(Wallet, 1),
      async ({ manager }) => ({ exists: await manager.existsBy(Wallet, { number: 1 }) }),
    );

    expect(second.json).toEqual({ exists: false });
  });

  it.each<[string, Task, Task]>([
    ['another key', blindDeposit, (manager) => manager.findOneBy(Wallet, { number: 2 })],
    ['its key in another column', blindDeposit, (manager) => manager.findBy(Wallet, { owner: 1 })],
    ['its key in another table', blindDeposit, (manager) => manager.findBy(Counter, { id: 1 })],
    [
      'its key in a joined table',
      (manager) => manager.increment(Counter, { id: 1 }, 'value', 1),
      (manager) => manager.query('select * from counter c join stock s on c.id = 2 and s.id = 1'),
    ],
    [
      'its key in a subquery',
      (manager) => manager.increment(Counter, { id: 1 }, 'value', 1),
      (manager) =>
        manager.query(
          'select * from counter where value in (select amount from stock where id = 1)',
        ),
    ],
    [
      'half of its key',
      (manager) => manager.update(Stock, { shop: 1, id: 1 }, { amount: 4 }),
      (manager) => manager.findOneBy(Stock, { shop: 2, id: 1 }),
    ],
    [
      'its new value',
      (manager) => manager.update(Wallet, 1, { owner: 2 }),
      (manager) => manager.findOneBy(Wallet, { number: 2 }),
    ],
    [
      'a row that it had only listed',
      depositAfter(async (manager) => (await manager.findBy(Wallet, { number: In([1, 2]) }))[0]),
      (manager) => manager.findOneBy(Wallet, { number: 2 }),
    ],
  ])('is not mistaken for a read of %s', async (_, first, second) => {
    const open = new Gate();
    const holder = app.play(({ manager }) => first(manager).then(() => open.pass()));
    await open.reached;
    const other = await app.play(({ manager }) => second(manager));
    open.open();

    expect([other.status, (await holder).status]).toEqual([201, 201]);
  });

  it('does not wait again for an attempt that others have given up on', async () => {
    const open = new Gate();
    const holder = impatient.play(({ manager }) =>
      manager.update(Counter, 1, { value: 1 }).then(() => open.pass()),
    );
    await open.reached;
    // At 300 ms for each, these would outlast the attempt's timeout.
    const reader = await impatient.play(async ({ manager }) => {
      for (let n = 0; n < 150; n++) await manager.findOneBy(Counter, { id: 1 });
    });
    open.open();

    expect([reader.status, (await holder).status]).toEqual([201, 201]);
  });
});
