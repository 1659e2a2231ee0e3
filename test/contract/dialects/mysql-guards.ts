// The ways to lock a customer, and to ask whether that customer has a bonus.
import {
  Column,
  Entity,
  type EntityManager,
  ManyToOne,
  OneToMany,
  PrimaryColumn,
  PrimaryGeneratedColumn,
} from 'typeorm';

@Entity('customer')
export class Customer {
  @PrimaryColumn('int') id: number;
  @Column('int', { default: 0 }) visits: number;
  @OneToMany('Bonus', 'customer') bonuses: object[];
}

@Entity('bonus')
export class Bonus {
  @PrimaryGeneratedColumn() id: number;
  @Column('int') customerId: number;
  @ManyToOne(() => Customer, { createForeignKeyConstraints: false }) customer: Customer;
}

@Entity('booking')
export class Booking {
  @PrimaryColumn('int') firstDay: number;
  @Column('int') lastDay: number;
}

export type Step = (manager: EntityManager) => Promise<unknown>;

export const raw = (text: string) => (manager: EntityManager) => manager.query(text);
const anyRow = (text: string) => async (manager) => (await manager.query(text)).length > 0;
const isSignal = (error) => error.sqlState === '45000' || Promise.reject(error);
export const lockCustomer: Step = (manager) =>
  manager.findOne(Customer, { where: { id: 1 }, lock: { mode: 'pessimistic_write' } });
export const countBonuses: Step = (manager) => manager.count(Bonus);

export const LOCKS: [string, Step][] = [
  ['a locking find', lockCustomer],
  ['a raw locking read', raw('/* mine */ select id from customer where id = 1 for\nupdate')],
  ['an update', (manager) => manager.increment(Customer, { id: 1 }, 'visits', 1)],
  ['an update behind a comment', raw('-- mine\nUPDATE customer SET visits = visits + 1')],
  ['an update behind an empty comment', raw('--\nUPDATE customer SET visits = visits + 1')],
  ['an upsert', (manager) => manager.upsert(Customer, { id: 1, visits: 1 }, ['id'])],
  ['a REPLACE', raw('REPLACE INTO customer (id) VALUES (1)')],
  ['a procedure', raw('CALL lock_customer()')],
  ['a function', raw('SELECT locked_customer()')],
];

export const COVERED_CHECKS: [string, Step][] = [
  ['count()', countBonuses],
  ['findOneBy()', (manager) => manager.findOneBy(Bonus, { customerId: 1 })],
  ['a join', anyRow('SELECT 1 FROM customer JOIN bonus ON customerId = customer.id')],
  [
    'a conditional write',
    async (manager) => {
      const { affectedRows } = await manager.query(
        'UPDATE customer SET visits = visits + 1 WHERE EXISTS (SELECT 1 FROM bonus)',
      );
      return affectedRows;
    },
  ],
  ['a read between comments', anyRow('/* any? */ SELECT id FROM bonus; -- none')],
  ['a read that quotes a lock', anyRow(`SELECT id FROM bonus WHERE 'a' <> '(select) for update'`)],
  ['existsBy()', (manager) => manager.existsBy(Bonus, { customerId: 1 })],
  [
    'findOne() with relations',
    async (manager) => {
      const customer = await manager.findOne(Customer, {
        where: { id: 1, bonuses: { customerId: 1 } },
        relations: { bonuses: true },
      });
      return customer?.bonuses.length;
    },
  ],
  ['a derived table', anyRow('SELECT * FROM (SELECT DISTINCT customerId FROM bonus) AS given')],
  ['a read in parentheses', anyRow('(SELECT id FROM bonus)')],
  [
    'a subquery of a locking read',
    anyRow('SELECT id FROM customer WHERE EXISTS (SELECT 1 FROM bonus) FOR UPDATE'),
  ],
  ['IN', anyRow('SELECT id FROM customer WHERE id IN (SELECT customerId FROM bonus -- any\n)')],
  ['NOT EXISTS', anyRow('SELECT 1 WHERE NOT (NOT EXISTS (SELECT 1 FROM bonus))')],
  ['a column', anyRow('SELECT (SELECT COUNT(*) FROM bonus) AS n FROM customer HAVING n > 0')],
  ['a merged derived table', anyRow('SELECT * FROM (SELECT * FROM (SELECT id FROM bonus) a) b')],
  [
    'a read around a locking subquery',
    anyRow('SELECT id FROM bonus WHERE customerId IN (SELECT id FROM customer FOR UPDATE)'),
  ],
];

/** A locking clause may not reach all that these read. */
export const OTHER_CHECKS: [string, Step][] = [
  ['a union', anyRow('SELECT id FROM bonus UNION SELECT id FROM customer WHERE id = 0')],
  [
    'a union that ends in parentheses',
    anyRow('SELECT id FROM bonus UNION (SELECT id FROM customer WHERE id = 0)'),
  ],
  ['a WITH', anyRow('WITH given AS (SELECT DISTINCT customerId FROM bonus) SELECT * FROM given')],
  ['a view', anyRow('SELECT * FROM bonus_total')],
  ['a view with a subquery', anyRow('SELECT * FROM `rewarded_customer`')],
  ['a locking read of a view', anyRow('SELECT * FROM rewarded_customer FOR UPDATE')],
  ['a trigger', (manager) => manager.query('INSERT INTO claim VALUES (1)').then(() => 0, isSignal)],
  [
    'a prepared statement',
    async (manager) => {
      await manager.query(`PREPARE asking FROM 'SELECT id FROM bonus'`);
      return anyRow('EXECUTE asking')(manager);
    },
  ],
  ['a function', anyRow('SELECT 1 FROM DUAL WHERE count_bonuses() > 0')],
  ['a procedure', async (manager) => (await manager.query('CALL list_bonuses()'))[0].length],
  [
    'a variable',
    async (manager) => {
      await manager.query('SELECT COUNT(*) INTO @given FROM bonus');
      return anyRow('SELECT 1 FROM DUAL WHERE @given > 0')(manager);
    },
  ],
  [
    'stream()',
    async (manager) => {
      const rows = await manager.createQueryBuilder(Bonus, 'bonus').stream();
      return (await rows.toArray()).length;
    },
  ],
];

/** MariaDB has neither. */
export const MYSQL_CHECKS: [string, Step][] = [
  [
    'a join that locks only its other table',
    anyRow('SELECT 1 FROM customer JOIN bonus ON customerId = customer.id FOR UPDATE OF customer'),
  ],
  ['a union with TABLE', anyRow('SELECT id, id FROM customer WHERE id = 0 UNION (TABLE bonus)')],
];

export const STORED_PROGRAMS = [
  'CREATE VIEW rewarded_customer AS SELECT id FROM customer WHERE EXISTS (SELECT 1 FROM bonus)',
  'CREATE TABLE visit (customerId INT)',
  `CREATE TRIGGER count_visit AFTER INSERT ON visit FOR EACH ROW
    UPDATE customer SET visits = (SELECT COUNT(*) FROM booking) WHERE id = NEW.customerId`,
  'CREATE TABLE claim (customerId INT)',
  `CREATE TRIGGER refuse_second_claim BEFORE INSERT ON claim FOR EACH ROW BEGIN
    DECLARE given INT;
    SELECT COUNT(*) INTO given FROM bonus;
    IF given > 0 THEN SIGNAL SQLSTATE '45000'; END IF;
  END`,
  'CREATE VIEW bonus_total AS SELECT customerId, COUNT(*) AS total FROM bonus GROUP BY customerId',
  'CREATE FUNCTION count_bonuses() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM bonus)',
  'CREATE PROCEDURE read_bonuses() SELECT id FROM bonus',
  'CREATE PROCEDURE list_bonuses() CALL read_bonuses()',
  'CREATE PROCEDURE lock_customer() SELECT id FROM customer WHERE id = 1 FOR UPDATE',
  `CREATE FUNCTION locked_customer() RETURNS INT READS SQL DATA
    RETURN (SELECT id FROM customer WHERE id = 1 FOR UPDATE)`,
];
