import { BadRequestException, ConflictException } from '@nestjs/common';
import { IdempotencyError, IdempotencyService, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { databases, describeEach, Gate, isServer, useApp, type TestApp } from '../support/index.js';

@Entity()
class Invoice {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') job: string;
}

/** Runs a job that writes an invoice under its key, and then does `rest`. */
function jobsOf(app: TestApp) {
  const service = () => app.nest.get(IdempotencyService);
  const run = (key: string, rest = (invoice): unknown => invoice, options = {}) =>
    service().run({ account: 'alice', operation: 'invoices.issue', key, ...options }, async () =>
      rest(await app.dataSource.getRepository(Invoice).save({ job: key })),
    );
  return { service, run, written: (job: string) => app.count(Invoice, { job }) };
}

const throwing = (error: unknown) => () => Promise.reject(error);
const caught = (promise: Promise<unknown>) =>
  promise.then(
    () => 'resolved',
    (error) => error,
  );

describeEach(databases, 'run()', (database) => {
  const app = useApp({ database }, { entities: [Invoice] });
  const { service, run, written } = jobsOf(app);
  afterEach(() => app.expectNothingHeld());

  it('writes once and gives the same result again', async () => {
    const rich = {
      at: new Date(86_400_000),
      cents: 2n ** 70n,
      pdf: Buffer.from([0, 255]),
      text: 'año\n\0\ud800😀',
      none: undefined,
      tags: new Set(['a']),
    };
    expect(await run('evt:1/ü', () => rich)).toEqual(rich);
    expect(await run('evt:1/ü', () => 'second')).toEqual(rich);
    expect(await app.count(Invoice)).toBe(1);
  });

  it('keeps accounts and operations apart', async () => {
    await run('shared');
    await run('shared', undefined, { account: 7 });
    await run('shared', undefined, { operation: 'invoices.void' });
    expect(await written('shared')).toBe(3);
  });

  it('refuses another input, but not another order of the same', async () => {
    const first = await run('input', undefined, { input: { a: 1, b: 2 } });
    expect(await run('input', undefined, { input: { b: 2, a: 1 } })).toEqual(first);

    const error = await caught(run('input', undefined, { input: { a: 2 } }));
    expect(error).toBeInstanceOf(IdempotencyError);
    expect(error.code).toBe('idempotency_key_reused');
    expect(await written('input')).toBe(1);
  });

  it('refuses a duplicate while the first runs', async () => {
    const gate = new Gate();
    const first = run('race', () => gate.pass());
    await gate.reached;
    expect((await caught(run('race'))).code).toBe('idempotency_key_in_progress');
    gate.open();
    await first;
    expect(await run('race')).toBeUndefined();
    expect(await written('race')).toBe(1);
  });

  it('throws the very error, undoes the writes and frees the key', async () => {
    const error = new BadRequestException('no');
    expect(await caught(run('thrown', throwing(error)))).toBe(error);
    expect(await written('thrown')).toBe(0);
    await run('thrown');
    expect(await written('thrown')).toBe(1);
  });

  it('throws a recorded error the same way each time', async () => {
    class Declined extends ConflictException {}
    const options = { record: (status) => status === 409, keepWrites: () => true };
    const decline = throwing(new Declined({ reason: 'funds' }));
    for (const rest of [decline, undefined]) {
      const error = await caught(run('declined', rest, options));
      expect(Object.getPrototypeOf(error)).toBe(ConflictException.prototype);
      expect([error.name, error.getStatus()]).toEqual(['Declined', 409]);
      expect(error.getResponse()).toEqual({ reason: 'funds' });
    }
    expect(await written('declined')).toBe(1);
  });

  it('records only the name, message and code of another error', async () => {
    const original = Object.assign(new RangeError('late'), { code: 'E1', parameters: ['secret'] });
    const first = await caught(run('plain', throwing(original), { record: () => true }));
    const replay = await caught(run('plain', undefined, { record: () => true }));
    expect(first.cause).toBe(original);
    for (const error of [first, replay]) {
      expect({ ...error }).toEqual({ name: 'RangeError', code: 'E1' });
      expect(error.message).toBe('late');
    }
    expect(await written('plain')).toBe(0);
  });

  it('rolls back a result that cannot be recorded', async () => {
    await expect(run('bad', () => ({ later: Promise.resolve() }))).rejects.toThrow('a Promise');
    expect(await written('bad')).toBe(0);
  });

  it('commits and returns a result above maxResponseBytes, which a retry does not get', async () => {
    const sized = (key: string, length: number) =>
      run(key, () => 'x'.repeat(length), { maxResponseBytes: 100 });

    expect(await sized('large', 99)).toHaveLength(99);
    expect((await caught(sized('large', 99))).code).toBe('idempotency_response_erased');
    expect(await written('large')).toBe(1);
    for (const _ of [1, 2]) expect(await sized('fits', 98)).toHaveLength(98);
  });

  it('records the error of a job whose write no rollback undoes, and only of such a job', async () => {
    const options = { operation: 'invoices.import', ambient: false };
    const failure = new Error('Imported 1 line.');
    const early = service().run({ account: 'alice', key: 'spent', ...options }, throwing(failure));
    expect(await caught(early)).toBe(failure);

    for (const rest of [throwing(failure), undefined]) {
      expect((await caught(run('spent', rest, options))).message).toBe('Imported 1 line.');
    }
    expect(await written('spent')).toBe(1);
  });

  it('rolls back past its timeout', async () => {
    const gate = new Gate();
    const error = await caught(run('slow', () => gate.pass(), { timeout: 300 }));
    gate.open();
    expect(error.code).toBe('idempotency_timeout');
    expect(await written('slow')).toBe(0);
  });

  it('commits by itself inside another attempt, on a second connection', async () => {
    const nested = run('outer', () => run('inner').then(throwing(new Error('No.'))));

    await expect(nested).rejects.toThrow(isServer(database) ? 'No.' : 'second connection');
    expect([await written('outer'), await written('inner')]).toEqual([
      0,
      isServer(database) ? 1 : 0,
    ]);
  });

  it('runs again once the window has passed', async () => {
    await run('late');
    await expireKey(app.nest, { account: 'alice', operation: 'invoices.issue', key: 'late' });
    await run('late');
    expect(await written('late')).toBe(2);
  });

  it.each([
    [{ key: undefined }, 'idempotency_key_required'],
    [{ key: '' }, 'invalid_idempotency_key'],
    [{ key: {} }, 'invalid_idempotency_key'],
    [{ account: undefined }, 'idempotency_account_required'],
  ])('runs nothing given %j', async (options, code) => {
    expect((await caught(run('invalid', undefined, options))).code).toBe(code);
    expect(await written('invalid')).toBe(0);
  });

  it('refuses a second contract for one operation', async () => {
    await run('contract');
    await expect(run('contract', undefined, { window: '1h' })).rejects.toThrow('two contracts');
  });
});

describeEach(databases, 'run() with a ledger', (database) => {
  const app = useApp({ database }, { entities: [Invoice] });
  const { service, run, written } = jobsOf(app);
  const ledger = { id: (input) => input.order, reference: (invoice) => invoice.reference() };
  const issue = (invoice) => ({ reference: () => `invoice-${invoice.id}` });

  it('reports a late job by its status, with the reference from its own result', async () => {
    const job = { operation: 'late', ledger, afterWindow: 'reconcile', input: { order: 1 } };
    await run('late', issue, job);
    await expireKey(app.nest, { account: 'alice', operation: 'late', key: 'late' });

    const error = await caught(run('late', issue, job));
    expect(error.code).toBe('idempotency_key_expired');
    expect(error.operationStatus).toMatchObject({
      state: 'completed',
      businessId: '1',
      effects: [{ reference: 'invoice-1' }],
    });
    expect(await written('late')).toBe(1);
  });

  it('acts again on a business id only with an intent for that input', async () => {
    const job = { ledger, input: { order: 2 } };
    await run('first', issue, job);
    expect((await caught(run('second', issue, job))).code).toBe('idempotency_operation_exists');

    const input = { order: 2, copy: true };
    const scope = { account: 'alice', operation: 'invoices.issue', key: 'first' };
    const { intent } = await app.nest
      .get(OperationLedger)
      .authorize({ ...scope, input, by: 'support', reason: 'Lost in the post' });
    const other = await caught(run('second', issue, { ...job, intent }));
    expect(other.code).toBe('idempotency_intent_invalid');
    await run('second', issue, { ledger, input, intent });
    expect(await written('second')).toBe(1);
  });

  it('runs a job again after it has thrown', async () => {
    const job = { ledger, input: { order: 3 } };
    await caught(run('again', throwing(new BadRequestException()), job));
    await run('again', issue, job);
    expect(await written('again')).toBe(1);
  });

  it('refuses a job that is older than the ledger', async () => {
    const job = { ledger, input: { order: 4 } };
    const old = await caught(run('old', issue, { ...job, firstSent: new Date('2001-01-01') }));
    const invalid = await caught(run('old', issue, { ...job, firstSent: new Date(NaN) }));
    expect(old.code).toBe('idempotency_key_expired');
    expect(invalid.code).toBe('idempotency_first_sent_invalid');
    expect(await written('old')).toBe(0);
  });

  it("does not treat an error as recorded while the provider's call is in doubt", async () => {
    const external = { authority: 'bank', window: '1h' };
    const job = { operation: 'charge', ledger: { external }, record: () => true };
    const error = new BadRequestException();
    const call = () => (service().current().downstreamKey('charge'), Promise.reject(error));
    expect(await caught(run('doubt', call, job))).toBe(error);
    await run('doubt', undefined, job);
    expect(await written('doubt')).toBe(1);
  });
});
