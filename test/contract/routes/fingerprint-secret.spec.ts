import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { startApp } from '../../support/index.js';

const [OLD, NEW] = ['o', 'n'].map((letter) => letter.repeat(32));

it('keys the fingerprint and the commitment, and reads both after any later setting', async () => {
  let database: Uint8Array | undefined;
  let runs = 0;

  /** Starts the app anew on the same data, and signs up under one key. */
  async function signUp(
    idempotency: object,
    key: string,
    { password = 'hunter2', late = false } = {},
  ) {
    const app = await startApp(
      { database: 'sqljs' },
      { idempotency, typeorm: { database } as object },
    );
    try {
      const job = { account: 'alice', operation: 'sign-up', key };
      if (late) await expireKey(app.nest, job);
      const answer = await app.nest
        .get(IdempotencyService)
        .run({ ...job, input: { password }, afterWindow: 'reconcile' }, () => ++runs)
        .catch((error) => error.operationStatus?.state ?? error.code);
      const [hashes] = await app.dataSource.query(
        `SELECT COUNT(DISTINCT fingerprint) AS fingerprints, COUNT(DISTINCT commitment) AS commitments
         FROM idempotency_record, idempotency_entry`,
      );
      database = app.dataSource.sqljsManager.exportDatabase();
      return { answer, ...hashes };
    } finally {
      await app.close();
    }
  }
  const keyed = { fingerprintSecret: OLD };
  const later = {
    fingerprintSecret: [NEW, OLD],
    encryption: { keys: [OLD] },
    commitmentSecret: NEW,
  };

  expect(await signUp({}, 'plain')).toEqual({ answer: 1, fingerprints: 1, commitments: 1 });
  expect(await signUp(keyed, 'keyed')).toEqual({ answer: 2, fingerprints: 2, commitments: 2 });
  expect((await signUp(keyed, 'plain')).answer).toBe(1);
  expect((await signUp(keyed, 'keyed')).answer).toBe(2);
  expect((await signUp(keyed, 'keyed', { password: 'x' })).answer).toBe('idempotency_key_reused');
  expect((await signUp({}, 'keyed')).answer).toBe('idempotency_record_unreadable');
  expect((await signUp(later, 'keyed')).answer).toBe(2);
  expect((await signUp(later, 'keyed', { late: true })).answer).toBe('completed');
});
