import { EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { deferred, describeEach, Gate, serverDatabases, useApp } from '../../support/index.js';
import { scripted } from './scripted.js';

const onPostgres = serverDatabases.filter((database) => database === 'postgres');

describeEach(onPostgres, 'a worker with a backlog', (database) => {
  const sending = new Gate();
  const app = useApp(
    { database },
    { providers: [scripted('mail', { deliver: () => sending.pass() })] },
  );

  it('reads its next effects along the index, and does not sort them all', async () => {
    const lease = deferred<{ query: string; parameters?: unknown[] }>();
    app.dataSource.subscribers.push({
      beforeQuery(event) {
        if (/"dueAt" <=.*SKIP LOCKED/s.test(event.query)) lease.resolve(event);
      },
    });
    try {
      const job = { operation: 'job', account: 'alice', key: 'k' };
      await app.nest.get(IdempotencyService).run(job, async () => {
        for (let mail = 0; mail < 1000; mail++)
          await app.nest.get(EffectOutbox).enqueue('mail', mail);
      });
      const { query, parameters } = await lease.promise;
      await app.dataSource.query('ANALYZE idempotency_effect');

      const plan = JSON.stringify(await app.dataSource.query(`EXPLAIN ${query}`, parameters));
      expect(plan).toContain('Index Scan');
      expect(plan).not.toContain('Sort');
    } finally {
      sending.open();
    }
  });
});
