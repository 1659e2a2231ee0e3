import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { barrier } from '../contract/adoption/barrier.js';
import { Note, Stage } from '../contract/transaction/stage.js';
import { describeEach, describeWith, useDatabase } from '../support/index.js';
import { postgresOnly } from '../contract/adoption/routes.js';
import { PgBouncer } from '../support/pgbouncer.js';

const SERVER_CONNECTIONS = 2;

describeEach(postgresOnly, 'transactions that wait for their marks', (name) => {
  describeWith(['pgbouncer'], 'on every server connection of a pooler', () => {
    const database = useDatabase(name);

    it('commit, and their keys are spent', async () => {
      const bouncer = await new PgBouncer().serve(database, SERVER_CONNECTIONS);
      const app = new Stage({ database: bouncer }, { idempotency: { ambient: false } });
      try {
        await app.start();
        const [allStarted, allWritten] = [barrier(SERVER_CONNECTIONS), barrier(SERVER_CONNECTIONS)];
        const write = (text: string) =>
          app.play(async ({ manager }) => {
            await allStarted();
            await manager.transaction((inner) => inner.insert(Note, { text }).then(allWritten));
            throw new Error('Failed on purpose.');
          });
        const replies = await Promise.all(['a', 'b'].map(write));
        const retries = await Promise.all(replies.map((reply) => reply.retry()));

        expect(retries.map(({ replayed }) => replayed)).toEqual([true, true]);
        expect(await app.texts()).toEqual(['a', 'b']);
      } finally {
        await app.close();
        await bouncer.stop();
      }
    });

    it('commit after a call, whose mark gets no connection', async () => {
      const text = 'call';
      const bouncer = await new PgBouncer().serve(database, SERVER_CONNECTIONS);
      const app = new Stage({ database: bouncer });
      const provider = createServer((_, response) => response.end());
      await once(provider.listen(0, '127.0.0.1'), 'listening');
      try {
        await app.start();
        const [allStarted, allWritten] = [barrier(SERVER_CONNECTIONS), barrier(SERVER_CONNECTIONS)];
        const write = () =>
          app.play(async ({ manager }) => {
            await allStarted();
            await manager.insert(Note, { text: `${text} ${randomUUID()}` }).then(allWritten);
            await fetch(`http://127.0.0.1:${provider.address().port}`, { method: 'POST' });
          });
        const replies = await Promise.all([write(), write()]);

        expect(replies.map(({ status }) => status)).toEqual([201, 201]);
        expect(app.logs.filter(({ level }) => level === 'error')).toEqual([]);
        expect(await database.count('note', `text LIKE '${text}%'`)).toBe(2);
      } finally {
        provider.close().closeAllConnections();
        await app.close();
        await bouncer.stop();
      }
    }, 20_000);
  });
});
