// Nobody else can have rows that refer to an attempt's new row, so a read of them needs no lock.
import { randomUUID } from 'node:crypto';
import type { EntityManager } from 'typeorm';
import { describeEach } from '../../support/index.js';
import { barrier } from '../adoption/barrier.js';
import { playMany, ROUTES, useRoutes } from '../adoption/routes.js';
import { messageOf, Note } from '../transaction/stage.js';
import { mysqlFamily } from './mysql-family.js';
import { shopWith } from './mysql-shop.js';

const BURST = 30;

describeEach(mysqlFamily, 'a new order', (database) => {
  describe.each(['increment', 'uuid'] as const)('with an id by %s', (ids) => {
    const shop = shopWith(ids);
    const { Product, Tag, Order, Item, Payment } = shop;
    type Order = InstanceType<typeof Order>;
    const app = useRoutes(database, {
      entities: Object.values(shop),
      typeorm: { poolSize: BURST + 5 },
    });
    const commit = (text: string) => app.database.query(text);
    const newOrder = (manager: EntityManager) => manager.save(manager.create(Order));
    const addItem = (manager: EntityManager, order: Order) => manager.insert(Item, { order });

    beforeAll(async () => {
      const rows = Array.from({ length: BURST }, (_, id) => ({ id }));
      await app.dataSource.manager.insert(Product, rows);
      await app.dataSource.manager.insert(Tag, rows);
    });
    beforeEach(async () => {
      for (const table of ['item', 'payment', 'purchase_tags_tag']) {
        await commit(`DELETE FROM ${table}`);
      }
    });

    /** Leaves the attempt with a snapshot that is older than a lock. */
    async function takeStock(manager: EntityManager, id = 0): Promise<void> {
      const product = await manager.findOneByOrFail(Product, { id });
      product.stock--;
      await manager.save(product);
    }

    describe.each(ROUTES)('in a burst on %s', (route) => {
      type Finish = (manager: EntityManager, order: Order) => Promise<unknown>;
      const after =
        (read: Finish): Finish =>
        (manager, order) =>
          read(manager, order).then(() => addItem(manager, order));
      const saveItems: Finish = (manager, order) =>
        manager.save(Object.assign(order, { items: [manager.create(Item)] }));

      it.each<[string, string, Finish]>([
        ['items by save()', 'item', saveItems],
        [
          'tags by save()',
          'purchase_tags_tag',
          (manager, order) => manager.save(Object.assign(order, { tags: [{ id: 1 }] })),
        ],
        [
          'items after a transaction() that failed',
          'item',
          (manager, order) =>
            messageOf(
              manager.transaction((inner) => newOrder(inner).then(() => Promise.reject(Error()))),
            ).then(() => saveItems(manager, order)),
        ],
        ['an item after findBy()', 'item', after((m, { id }) => m.findBy(Item, { order: { id } }))],
        [
          'an item after existsBy()',
          'item',
          after((m, { id }) => m.existsBy(Item, { order: { id } })),
        ],
        [
          'an item after findOne() with its items',
          'item',
          after((m, { id }) => m.findOne(Order, { where: { id }, relations: { items: true } })),
        ],
        [
          'an item after a raw read',
          'item',
          after((m, { id }) => m.query('SELECT COUNT(*) FROM item WHERE orderId = ?', [id])),
        ],
      ])('gets %s', async (_, table, finish) => {
        const allHaveStock = barrier(BURST);
        const statuses = await playMany(app, route, BURST, async ({ manager }, n) => {
          await manager.save(Note, { text: `checkout ${n}` });
          const order = await newOrder(manager);
          await takeStock(manager, n);
          await allHaveStock();
          await finish(manager, order);
        });

        expect(statuses).toEqual(Array(BURST).fill(201));
        expect(await app.database.count(table)).toBe(BURST);
      });
    });

    describe('beside rows that were committed after the snapshot', () => {
      let old: Order;
      beforeEach(async () => {
        const { manager } = app.dataSource;
        old = await manager.save(manager.create(Order, { code: randomUUID().slice(0, 20) }));
      });

      /** Gives what `read` sees of `statements`, which commit between the snapshot and a lock. */
      async function seen(
        statements: string[],
        read: (manager: EntityManager, order: Order) => Promise<unknown>,
      ): Promise<unknown> {
        const reply = await app.play(async ({ manager }) => {
          const order = await newOrder(manager);
          await manager.find(Note);
          for (const statement of statements) await commit(statement);
          await takeStock(manager);
          return { seen: await read(manager, order) };
        });
        expect(reply.status).toBe(201);
        return reply.json.seen;
      }

      const itemOf = (id: string) => `INSERT INTO item (orderId) VALUES ('${id}')`;
      const countItems = async (manager: EntityManager, id: string) =>
        (await manager.query('SELECT id FROM item WHERE orderId = ?', [id])).length;

      it.each([
        'item WHERE orderId = :old',
        'item WHERE orderId IN (:new, :old)',
        'item WHERE orderId = :new OR orderId = :old',
        'item WHERE orderId = :new AND id > 0 OR id > 0',
        'item WHERE id > 0 || id > 0 AND orderId = :new',
        'item WHERE id > 0 XOR id > 0 AND orderId = :new',
        'item WHERE NOT (orderId = :new)',
        'item WHERE orderId = :new IS FALSE',
        'item WHERE orderId BETWEEN :old AND :old',
        'item WHERE CASE WHEN id > 0 AND orderId = :new AND id > 0 THEN 0 ELSE 1 END',
        'item WHERE id > 0 -- AND orderId = :new',
        'item WHERE NOT EXISTS (SELECT 1 FROM item WHERE orderId = :new)',
        'purchase WHERE id = :new AND EXISTS (SELECT 1 FROM item)',
        'purchase p, item WHERE p.id = :new',
        'purchase p JOIN item i ON i.orderId <> p.id WHERE p.id = :new',
        'item i LEFT JOIN purchase p ON p.id = i.orderId AND p.id = :new',
        'item i LEFT JOIN item own ON own.orderId = :new',
        'item own RIGHT JOIN item i ON own.orderId = :new AND i.orderId = :new',
      ])('sees them in %s', async (from) => {
        const count = await seen([itemOf(old.id)], async (manager, { id }) => {
          const text = from.replaceAll(':new', `'${id}'`).replaceAll(':old', `'${old.id}'`);
          return (await manager.query(`SELECT 1 FROM ${text}`)).length;
        });
        expect(count).toBe(1);
      });

      it('sees them in a column that refers to another table', async () => {
        const count = await seen([], async (manager) => {
          const { id } = await manager.save(manager.create(Item));
          await commit(`INSERT IGNORE INTO product (id) VALUES (${id})`);
          await commit(`INSERT INTO item (productId) VALUES (${id})`);
          return (await manager.query('SELECT 1 FROM item WHERE productId = ?', [id])).length;
        });
        expect(count).toBe(1);
      });

      it('sees them in a column that has no foreign key', async () => {
        const count = await seen([], async (manager, { id }) => {
          await commit(`INSERT INTO payment (orderId) VALUES ('${id}')`);
          return manager.countBy(Payment, { order: { id } });
        });
        expect(count).toBe(1);
      });

      it('sees those of the order that it replaces', async () => {
        const count = await seen([itemOf(old.id)], async (manager) => {
          const { id } = await manager.save(manager.create(Order, { replaces: old }));
          const viaOrder = `SELECT 1 FROM purchase p JOIN item i ON i.orderId = p.replacesId
            WHERE p.id = ?`;
          return [await countItems(manager, old.id), (await manager.query(viaOrder, [id])).length];
        });
        expect(count).toEqual([1, 1]);
      });

      it('sees a new tag that it has been given', async () => {
        const tags = await seen(['INSERT INTO tag VALUES (99)'], async (manager, order) => {
          await manager.createQueryBuilder().relation(Order, 'tags').of(order).add(99);
          const where = { id: order.id };
          await manager.save(Object.assign(order, { tags: [{ id: 99 }] }));
          return (await manager.findOne(Order, { where, relations: { tags: true } })).tags;
        });
        expect(tags).toEqual([{ id: 99 }]);
      });

      it.each([
        'INSERT IGNORE INTO purchase (id, code) VALUES (:id, ?)',
        'INSERT INTO purchase (id, code) VALUES (:id, ?) ON DUPLICATE KEY UPDATE deletedAt = NOW()',
      ])('sees those of the order that is met by %s', async (text) => {
        const count = await seen([itemOf(old.id)], async (manager) => {
          const id = ids === 'uuid' ? `'${old.id}'` : 'DEFAULT';
          await manager.query(text.replace(':id', id), [old.code]);
          return countItems(manager, old.id);
        });
        expect(count).toBe(1);
      });

      it.each<[string, (manager: EntityManager, work) => Promise<unknown>]>([
        [
          'a transaction()',
          (m, work) =>
            messageOf(m.transaction((inner) => work(inner).then(() => Promise.reject(Error())))),
        ],
        [
          'a raw savepoint',
          async (manager, work) => {
            await manager.query('SAVEPOINT mine');
            await work(manager);
            await manager.query('ROLLBACK TO mine');
          },
        ],
      ])('sees those of an id that %s gave back', async (_, undo) => {
        const count = await seen([], async (manager) => {
          let id: string;
          await undo(manager, async (inner) => {
            id = (await inner.insert(Order, {})).identifiers[0].id;
          });
          // InnoDB may keep the gap of the undone row locked, so the item comes without its order.
          await commit(
            database === 'mysql'
              ? itemOf(id).replace('INTO', '/*+ SET_VAR(foreign_key_checks = 0) */ INTO')
              : `SET STATEMENT foreign_key_checks = 0 FOR ${itemOf(id)}`,
          );
          return countItems(manager, id);
        });
        expect(count).toBe(1);
      });

      it('does not see the deleted items of an earlier order with its id', async () => {
        await commit(itemOf(old.id));
        const deletes = ['DELETE FROM item', `DELETE FROM purchase WHERE id = '${old.id}'`];
        const count = await seen(deletes, async (manager) => {
          await manager.query('INSERT INTO purchase (id) VALUES (?)', [old.id]);
          return countItems(manager, old.id);
        });
        expect(count).toBe(0);
      });
    });
  });
});
