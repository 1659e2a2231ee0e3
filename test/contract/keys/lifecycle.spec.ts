import { setTimeout as sleep } from 'node:timers/promises';
import { IdempotencyRecord, IdempotencyService } from 'nestjs-typeorm-idempotency';
import {
  databases,
  describeEach,
  isServer,
  targets,
  until,
  useDatabase,
} from '../../support/index.js';
import {
  begin,
  changeRecords,
  expectReplay,
  refuse,
  startPayments,
  fixtureOf,
  usePayments,
} from './payments-fixture.js';

const DELETING = `SELECT id FROM information_schema.processlist
  WHERE db = DATABASE() AND info LIKE 'DELETE%'`;

async function insertExpired(app, count: number, accountTag = '0') {
  const row = { accountTag, fingerprint: '', state: 'completed', status: 201, response: {} };
  for (let from = 0; from < count; from += 100) {
    const ids = Array.from({ length: 100 }, (_, index) => String(from + index));
    const rows = ids.map((id) => ({ ...row, id, expiresAt: 1 }));
    await app.dataSource.getRepository(IdempotencyRecord).insert(rows);
  }
}

describeEach(databases, 'the sweeper', (name) => {
  const database = useDatabase(name);
  const idempotency = { sweepInterval: 20 };

  it('deletes a backlog and spares live records, on several instances at once', async () => {
    const app = await startPayments({ database }, { idempotency });
    const others = [];
    try {
      while (isServer(name) && others.length < 2) {
        others.push(await startPayments({ database }, { idempotency }));
      }
      const first = await app.post('/pay', { key: 'live' });
      await insertExpired(app, 1200);

      await until(async () => (await app.count(IdempotencyRecord)) === 1);
      expectReplay(await app.post('/pay', { key: 'live' }), first);
      expect(app.logs.filter(({ text }) => text.includes('A sweep failed'))).toEqual([]);
    } finally {
      await Promise.all([app, ...others].map((each) => each.close()));
    }
  });

  if (isServer(name)) {
    it('spares a record that is replaced while it sweeps', async () => {
      const app = await startPayments(
        { database },
        { idempotency: { sweepInterval: false }, typeorm: { dropSchema: true } },
      );
      const first = await app.post('/pay', { key: 'replaced' });
      const [{ id }] = await app.dataSource.manager.find(IdempotencyRecord);
      await changeRecords(app, { expiresAt: 1 });
      await insertExpired(app, 100);
      const renewal = app.dataSource.createQueryRunner();
      await renewal.startTransaction();
      await renewal.manager.update(IdempotencyRecord, { id }, { expiresAt: Date.now() + 60_000 });
      const sweeping = await startPayments({ database }, { idempotency });
      try {
        // MySQL's sweep waits for the renewal; PostgreSQL's passes it by.
        await until(async () =>
          name === 'postgres'
            ? (await database.count('idempotency_record', `id = '0'`)) === 0
            : (await database.query(DELETING)).length > 0,
        );
        await renewal.commitTransaction();
        await until(async () => (await app.count(IdempotencyRecord, { expiresAt: 1 })) === 0);

        expectReplay(await app.post('/pay', { key: 'replaced' }), first);
      } finally {
        await renewal.release();
        await Promise.all([app.close(), sweeping.close()]);
      }
    });
  }

  it('warns of a failed sweep, tries again, and stops on shutdown', async () => {
    const app = await startPayments({ database }, { idempotency });
    const warnings = () => app.logs.filter(({ text }) => text.includes('A sweep failed')).length;
    try {
      await app.dataSource.query('DROP TABLE idempotency_record');
      await until(() => expect(warnings()).toBeGreaterThan(1));
      await app.nest.close();
      const atShutdown = warnings();
      await sleep(5 * idempotency.sweepInterval);

      expect(warnings()).toBe(atShutdown);
    } finally {
      await app.close();
    }
  });
});

describeEach(databases, 'with `sweepInterval: false`', (database) => {
  const statements: string[] = [];
  const log = (...parts: unknown[]) => void statements.push(JSON.stringify(parts.slice(0, 2)));
  const logger = { logQuery: log, logQueryError: log, logQuerySlow: log, log };
  const typeorm = { logging: true, logger: { ...logger, logSchemaBuild: log, logMigration: log } };
  const app = usePayments({ database }, { typeorm, idempotency: { sweepInterval: false } });

  it('eraseResponses reaches past its first batch', async () => {
    await app.post('/pay', { key: 'k' });
    const [{ tag }] = await app.dataSource
      .createQueryBuilder(IdempotencyRecord, 'record')
      .select(`CAST(record.accountTag AS ${/^m/.test(database) ? 'CHAR' : 'TEXT'})`, 'tag')
      .getRawMany();
    await insertExpired(app, 1100, tag);

    expect(await app.nest.get(IdempotencyService).eraseResponses('alice')).toMatchObject({
      erased: 1101,
    });
  });

  it('no key or body reaches a log, even with query logging on', async () => {
    const call = { key: 'SECRET-key', json: { card: 'SECRET' } };
    statements.length = 0;
    fixtureOf(app).always = () => ({ iban: 'SECRET' });
    await app.post('/pay', call);
    await app.post('/pay', call);
    await app.post('/pay', { ...call, json: { card: 'SECRET 2' } });
    fixtureOf(app).once(refuse(402));
    await app.post('/pay', { ...call, key: 'SECRET-refused' });
    // A record that cannot be written: the driver's error quotes the statement and the row.
    await app.dataSource.query('CREATE UNIQUE INDEX one_each ON idempotency_record (status)');
    const failed = await app.post('/pay', { ...call, key: 'SECRET-failed' });
    await app.dataSource.synchronize();

    expect(failed.status).not.toBe(201);
    expect(statements.join()).toContain('payment');
    expect(statements.join() + JSON.stringify(app.logs)).not.toMatch(/SECRET|Refused/);
  });

  it('an undecorated route sends what it sends without the module', async () => {
    const bare = await startPayments({ database }, { typeorm, idempotency: false });
    const sentBy = async (each) => {
      statements.length = 0;
      expect((await each.post('/plain', { key: 'k' })).status).toBe(201);
      return statements.map((statement) => JSON.parse(statement)[0]);
    };
    const expected = await sentBy(bare).finally(() => bare.close());

    const sent = await sentBy(app);
    // On SQLite's one connection, the module spells a transaction as a savepoint.
    expect(isServer(database) ? sent : sent.length).toEqual(
      isServer(database) ? expected : expected.length,
    );
    expect(await app.count(IdempotencyRecord)).toBe(0);
  });
});

describeEach(targets, 'shutdown', ({ database: name, platform }) => {
  const database = useDatabase(name);

  // With no request open, the HTTP server closes at once and holds nothing up.
  it('waits for an attempt whose client has gone', async () => {
    const app = await startPayments({ database, platform }, { typeorm: { dropSchema: true } });
    const { payments } = fixtureOf(app);
    let committed = false;
    const attempt = await begin(app, '/pay', { key: 'gone' }, async () => {
      app.nest.get(IdempotencyService).afterCommit(() => (committed = true));
      await payments.count();
    });
    attempt.reply.hangUp();
    const closed = app.close().then(() => 'closed');
    const meanwhile = await Promise.race([closed, sleep(100, 'waiting')]);
    void attempt.finish();
    await closed;

    expect([meanwhile, committed]).toEqual(['waiting', true]);
  });

  it('lets an open attempt commit and answer', async () => {
    let stopping = false;
    const providers = [
      { provide: 'watch', useValue: { onModuleDestroy: () => (stopping = true) } },
    ];
    const app = await startPayments(
      { database, platform },
      { providers, typeorm: { dropSchema: true } },
    );
    const { payments } = fixtureOf(app);
    const attempt = await begin(app, '/pay', { key: 'k' }, async () => ({
      seen: await payments.count(),
    }));
    const closed = app.close();
    await until(() => stopping);
    const first = await attempt.finish();
    await closed;

    expect([first.status, first.json]).toEqual([201, { seen: 1 }]);
    if (name === 'sqljs') return;
    const next = await startPayments({ database, platform });
    expectReplay(await next.post('/pay', { key: 'k' }).finally(() => next.close()), first);
  });
});
