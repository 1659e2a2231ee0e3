import {
  Column,
  Entity,
  JoinTable,
  ManyToMany,
  PrimaryGeneratedColumn,
  Tree,
  TreeChildren,
  TreeParent,
} from 'typeorm';
import { databases, describeEach, serverDatabases } from '../../support/index.js';
import { type Handler, messageOf, Note, useStage } from './stage.js';

@Entity('folder')
@Tree('closure-table')
class Folder {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar', { length: 20 }) name: string;
  @TreeParent() parent: Folder;
  @TreeChildren() children: Folder[];
  @ManyToMany(() => Note, { createForeignKeyConstraints: false }) @JoinTable() notes: Note[];
}

describeEach(databases, 'the less usual parts of TypeORM', (database) => {
  const app = useStage({ database }, { entities: [Note, Folder], typeorm: { cache: true } });

  it('undoes trees, junction rows, cached reads and the work of a hand-made manager', async () => {
    await app.playAndFail(async ({ dataSource, notes }) => {
      const note = await dataSource
        .createEntityManager()
        .transaction((manager) => manager.save(Note, { text: 'undone' }));
      const folders = dataSource.getTreeRepository(Folder);
      const parent = await folders.save(folders.create({ name: 'parent', notes: [note] }));
      await folders.save(folders.create({ name: 'child', parent }));
      expect(await folders.countDescendants(parent)).toBe(2);
      expect(await notes.find({ cache: 60_000 })).toHaveLength(1);
    });

    for (const table of ['note', 'folder', 'folder_closure', 'folder_notes_note']) {
      expect(await app.dataSource.query(`SELECT * FROM ${table}`)).toEqual([]);
    }
    expect(await app.dataSource.manager.find(Note, { cache: 60_000 })).toEqual([]);
  });

  const forgetful =
    (end: 'commitTransaction' | 'rollbackTransaction'): Handler =>
    async ({ dataSource, notes }) => {
      const runner = dataSource.createQueryRunner();
      await runner.startTransaction();
      await runner.manager.save(Note, { text: 'runner' });
      await Promise.all([runner[end](), runner.release()]);
      await notes.save({ text: 'later' });
    };

  it.each([
    ['commitTransaction', ['later', 'runner']],
    ['rollbackTransaction', ['later']],
  ] as const)('ends a transaction once if release() overtakes %s', async (end, kept) => {
    expect((await app.play(forgetful(end))).status).toBe(201);
    expect(await app.texts()).toEqual(kept);
  });
});

describeEach(serverDatabases, 'a pool of one connection', (database) => {
  const app = useStage({ database }, { typeorm: { poolSize: 1 }, idempotency: { timeout: 3000 } });

  it('runs attempts in turn, and says that outside() has no connection to use', async () => {
    const replies = await Promise.all(
      ['a', 'b', 'c'].map((text) =>
        app.play(async ({ notes, idempotency }) => {
          await notes.save({ text });
          return { message: await messageOf(idempotency.outside(() => notes.count())) };
        }),
      ),
    );

    for (const { json } of replies) expect(json.message).toContain('Raise "poolSize"');
    expect(await app.texts()).toEqual(['a', 'b', 'c']);
  });
});

const postgres = databases.filter((database) => database === 'postgres');

describeEach(postgres, "an app that changes its connection's state", (database) => {
  const app = useStage({ database }, { typeorm: { poolSize: 1 } });
  const write =
    (text: string, statement = 'SELECT 1'): Handler =>
    async ({ notes }) => {
      await notes.save({ text });
      await notes.query(statement);
    };

  it.each(['DISCARD ALL', 'DEALLOCATE ALL'])('may run %s between attempts', async (statement) => {
    for (const text of ['a', 'b', 'c']) {
      expect((await app.play(write(text))).status).toBe(201);
      await app.dataSource.query(statement);
    }

    expect(await app.texts()).toEqual(['a', 'b', 'c']);
  });

  it.each([
    'DEALLOCATE ALL',
    'SET TRANSACTION READ ONLY',
    'SELECT pg_advisory_unlock_all()',
    'SET LOCAL search_path = pg_catalog',
    'SET LOCAL ROLE pg_monitor',
  ])('commits and replays after a handler has run %s', async (statement) => {
    await app.play(write('a'));
    const reply = await app.play(write('b', statement));

    expect([reply.status, (await reply.retry()).replayed]).toEqual([201, true]);
    expect(await app.texts()).toEqual(['a', 'b']);
  });
});
