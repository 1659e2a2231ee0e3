import { type ArgumentsHost, Catch, Inject } from '@nestjs/common';
import { APP_FILTER, BaseExceptionFilter } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { databases, describeEach, isServer, until } from '../../support/index.js';
import { Note, type Stage, useStage } from './stage.js';

@Catch()
class AuditFilter extends BaseExceptionFilter {
  @Inject(DataSource) dataSource: DataSource;

  override async catch(error: Error, host: ArgumentsHost) {
    await this.dataSource.manager.save(Note, { text: 'audit' });
    super.catch(error, host);
  }
}

/** Runs failing attempts, attempts and undecorated writes at once, and checks every id. */
async function expectRightIds(app: Stage) {
  const acknowledged: { id: number; text: string }[] = [];
  const write =
    (name: string) =>
    async ({ notes }) => {
      const insert = async (text) => ({ text, ...(await notes.insert({ text })).identifiers[0] });
      const written = await Promise.all([
        notes.save({ text: `${name} a` }),
        insert(`${name} b`),
        insert(`${name} c`),
        notes.manager.transaction((manager) => manager.save(Note, { text: `${name} d` })),
      ]);
      return written.map(({ id, text }) => ({ id, text }));
    };
  await Promise.all(
    Array.from({ length: 30 }, async (_, n) => {
      if (n % 3 === 0) return app.playAndFail(write(`${n}`));
      acknowledged.push(
        ...(await app.play(write(`${n}`), n % 3 === 1 ? '/plain' : '/attempt')).json,
      );
    }),
  );

  const rows = await app.dataSource.query('SELECT id, text FROM note ORDER BY id');
  expect(rows).toHaveLength(80);
  expect(rows).toEqual(acknowledged.sort((a, b) => a.id - b.id));
}

describeEach(databases, 'an exception filter that writes', (database) => {
  const app = useStage(
    { database },
    { providers: [{ provide: APP_FILTER, useClass: AuditFilter }] },
  );

  it('keeps its write, though the attempt is undone', async () => {
    await app.playAndFail(({ notes }) => notes.save({ text: 'undone' }));

    expect(await app.texts()).toEqual(['audit']);
  });
});

const sqlites = databases.filter((database) => !isServer(database));
// Twenty attempts queue for one connection, which on a busy machine outlasts the default wait.
const idempotency = { connectionTimeout: '30s' };

describeEach(sqlites, "SQLite's one connection", (database) => {
  const app = useStage({ database }, { idempotency });

  it('keeps every acknowledged write, under the id that it was given', () => expectRightIds(app));
});

describeEach(
  sqlites.filter((database) => database === 'sqljs'),
  'autoSave',
  (database) => {
    let file: Uint8Array;
    const autoSaveCallback = (bytes: Uint8Array) => void (file = bytes);
    const app = useStage(
      { database },
      { idempotency, typeorm: { autoSave: true, autoSaveCallback } },
    );

    async function saved(): Promise<string[]> {
      const copy = await new DataSource({ type: 'sqljs', database: file }).initialize();
      const rows = await copy.query('SELECT text FROM note ORDER BY text');
      await copy.destroy();
      return rows.map(({ text }) => text);
    }

    it('saves what is committed, before the response, and nothing else', async () => {
      await app.play(({ notes }) => notes.save({ text: 'attempt' }));
      expect(await saved()).toEqual(['attempt']);

      await app.playAndFail(async ({ notes }) => {
        await notes.save({ text: 'undone' });
        expect(await saved()).toEqual(['attempt']);
      });
      await app.play(({ notes }) => notes.insert({ text: 'insert' }), '/plain');
      expect(await saved()).toEqual(['attempt', 'insert']);

      await app.play(({ notes }) => notes.save({ text: 'save' }), '/plain');
      expect(await saved()).toEqual(['attempt', 'insert', 'save']);
    });

    it('saves what an afterCommit callback writes', async () => {
      await app.play(({ idempotency, notes }) =>
        idempotency.afterCommit(() => notes.insert({ text: 'callback' })),
      );

      await until(async () => expect(await saved()).toEqual(['callback']));
    });

    it('disturbs no concurrent transaction or id', () => expectRightIds(app));
  },
);
