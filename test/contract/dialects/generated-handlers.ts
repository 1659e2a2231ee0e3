// Handlers as data: fast-check draws the steps, and `perform` carries them out through TypeORM.
import fc from 'fast-check';
import { Column, Entity, type EntityManager, PrimaryColumn, QueryFailedError } from 'typeorm';

@Entity('balance')
export class Balance {
  @PrimaryColumn('varchar', { length: 100 }) name: string;
  @Column('int') amount: number;
}

export const OPENING_BALANCES = ['a', 'b'].map((name) => ({ name, amount: 1 }));

/** Text that looks like SQL to anything that reads a statement carelessly. */
const ODD_TEXTS = [
  'plain',
  'waiting for update',
  'lock in share mode',
  '; COMMIT; ',
  'ROLLBACK',
  '(SELECT 1) UNION',
  'RELEASE_LOCK(1)',
  '-- dashes',
  '# hash',
  "it's",
  '"quoted" `names`',
  '$$ dollars $$',
  'año 🧾',
];

interface Statement {
  kind: keyof typeof STATEMENTS;
  name: string;
  literal: string;
  comment: string;
}

interface Transaction {
  steps: Step[];
  /** It throws at its end, and its caller catches that. */
  fails: boolean;
}

export type Step = Statement | Transaction;

interface Context {
  manager: EntityManager;
  /** It stands once in the statement, and in no other. */
  mark: string;
  /** A condition on the row `name`, with the literal in it. */
  where: string;
  comment: string;
  /** The last amount that was read, so that a wrong read shows in the rows. */
  lastRead: number;
}

const canLock = ({ connection }: EntityManager) => !/sql(js|ite)/.test(connection.options.type);
const isInPostgresTransaction = ({ connection, queryRunner }: EntityManager) =>
  connection.options.type === 'postgres' && queryRunner?.isTransactionActive;
const builder = ({ manager, mark, comment }: Context) =>
  manager.createQueryBuilder().comment(`${mark} ${comment}`);
const select = (context: Context) =>
  builder(context).select('amount').from(Balance, 'balance').where(context.where);
const rawSelect = ({ manager, mark, where, comment }: Context, clause = '') =>
  manager.query(`select amount from balance where ${where} ${clause} -- ${mark} ${comment}`);
/** The order of such changes shows in the result, and so does one that is made twice. */
const changed = ({ lastRead }: Context) => `(amount * 3 + ${lastRead}) % 1000`;

/** Those that read give their rows. */
const STATEMENTS = {
  read: (context: Context) => select(context).getRawMany(),
  rawRead: (context: Context) => rawSelect(context),
  subquery: (context: Context) =>
    select(context).andWhere('EXISTS (SELECT 1 FROM balance other)').getRawMany(),
  lock(context: Context) {
    const { manager } = context;
    const locks = canLock(manager) && manager.queryRunner?.isTransactionActive;
    return (locks ? select(context).setLock('pessimistic_write') : select(context)).getRawMany();
  },
  rawLock: (context: Context) => rawSelect(context, canLock(context.manager) ? 'for update' : ''),
  async updateBehindBanner(context: Context) {
    const { manager, mark, where, comment } = context;
    await manager.query(
      `--\n-- ${mark} ${comment}\n--\nupdate balance set amount = ${changed(context)} where ${where}`,
    );
  },
  async update(context: Context) {
    const amount = () => changed(context);
    await builder(context).update(Balance).set({ amount }).where(context.where).execute();
  },
  async rawUpdate(context: Context) {
    const { manager, mark, where, comment } = context;
    await manager.query(
      `/* ${mark} ${comment} */ update balance set amount = ${changed(context)} where ${where};`,
    );
  },
  async insert({ manager, mark, lastRead }: Context) {
    await manager.insert(Balance, { name: mark, amount: lastRead });
  },
  async save({ manager, lastRead }: Context) {
    await manager.save(Balance, { name: 'saved', amount: lastRead });
  },
  async delete(context: Context) {
    await builder(context).delete().from(Balance).where(context.where).execute();
  },
  async duplicate(context: Context) {
    const twins = [1, 2].map((amount) => ({ name: 'twin', amount }));
    await builder(context).insert().into(Balance).values(twins).execute();
  },
  brokenRead: (context: Context) => select(context).andWhere('no_such_column = 1').getRawMany(),
};

const statement = fc.record({
  kind: fc.constantFrom(...(Object.keys(STATEMENTS) as Statement['kind'][])),
  name: fc.constantFrom('a', 'b'),
  literal: fc.constantFrom(...ODD_TEXTS),
  comment: fc.constantFrom(...ODD_TEXTS),
});

function steps(depth: number): fc.Arbitrary<Step[]> {
  if (depth === 0) return fc.array(statement, { maxLength: 3 });
  const transaction = fc.record({ steps: steps(depth - 1), fails: fc.boolean() });
  const step = fc.oneof({ arbitrary: statement, weight: 3 }, { arbitrary: transaction, weight: 1 });
  return fc.array(step, { minLength: 1, maxLength: 3 * depth });
}

export const handlers = fc.record({
  steps: steps(2),
  throws: fc.constantFrom(false, false, false, true),
});

export const MARK = /mark\d+x/g;

class PlannedFailure extends Error {}

/** Gives what the handler saw: the rows of each read, and each error that it caught. */
export async function perform(outermost: EntityManager, plan: Step[]): Promise<unknown[]> {
  const seen: unknown[] = [];
  let marks = 0;
  let lastRead = 1;

  async function send(manager: EntityManager, { kind, name, literal, comment }: Statement) {
    const where = `name = '${name}' AND name <> '${literal.replaceAll("'", "''")}'`;
    const mark = `mark${marks++}x`;
    const rows = await STATEMENTS[kind]({ manager, mark, where, comment, lastRead });
    if (!rows) return;
    seen.push(rows.map(({ amount }) => amount));
    lastRead = rows[0]?.amount ?? lastRead;
  }

  function transact(manager: EntityManager, { steps, fails }: Transaction) {
    return manager.transaction(async (inner) => {
      await performEach(inner, steps);
      if (fails) throw new PlannedFailure();
    });
  }

  async function performEach(manager: EntityManager, steps: Step[]) {
    for (const step of steps) {
      try {
        await ('steps' in step ? transact(manager, step) : send(manager, step));
      } catch (error) {
        if (!(error instanceof QueryFailedError || error instanceof PlannedFailure)) throw error;
        // PostgreSQL has given up the transaction() that this statement was in.
        if ('kind' in step && isInPostgresTransaction(manager)) throw error;
        seen.push(error.message);
      }
    }
  }

  await performEach(outermost, plan);
  return seen;
}
