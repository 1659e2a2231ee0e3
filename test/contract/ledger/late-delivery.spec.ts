import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach, Gate, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  ShipmentsFixture,
  shipmentsOptions,
  expire,
  firstSent,
  gist,
  HOUR,
  ledgerOf,
  named,
  POLICIES,
  reset,
  send,
  Shipment,
  signed,
  statusOf,
} from './shipments-fixture.js';

const LATE = {
  reject: '422 key_expired',
  hold: '423 operation_held',
  reconcile: '201 reconciled',
};
const call = { key: 'k', json: { order: 'o1' } };

describeEach(databases, 'the ledger', (database) => {
  const app = useApp({ database }, shipmentsOptions());
  beforeEach(() => reset(app));
  afterEach(() => app.expectNothingHeld());

  describe.each(['before', 'after'])('past the window, %s a sweep', (when) => {
    const lapse = async () => {
      await age(app, 7 * DAY);
      if (when === 'after') await sweep(app.nest);
      expect(await app.count('IdempotencyRecord')).toBe(when === 'after' ? 0 : 1);
    };

    it('leaves a route without a ledger to run again, and vouches only for its window', async () => {
      await app.post('/execute', call);
      await lapse();

      const status = await statusOf(app, 'execute', 'k');
      expect(status.state).toBe('not_found');
      expect(Math.round((Date.now() - Date.parse(status.recognizedSince)) / HOUR)).toBe(24);
      expect(await send(app, 'execute', call)).toBe('201');
      expect(await app.count(Shipment)).toBe(2);
      expect(await app.count('IdempotencyEntry')).toBe(0);
    });

    it.each(POLICIES)('answers by the policy %s, and does not act', async (policy) => {
      const { id } = (await app.post(`/${policy}`, call)).json;
      expect(await send(app, policy, call)).toBe('201 replayed');
      await lapse();

      const changed = { key: 'k', json: { order: 'o1', weight: 2 } };
      expect(await send(app, policy, changed)).toBe('422 key_reused');
      expect(await send(app, policy, call)).toBe(LATE[policy]);
      expect(await send(app, policy, call)).toBe(LATE[policy]);
      expect(await send(app, policy, changed)).toBe('422 key_reused');
      expect(await app.count(Shipment)).toBe(1);
      expect(await statusOf(app, policy, 'k')).toMatchObject({
        state: policy === 'hold' ? 'held' : 'completed',
        responseStatus: 201,
        businessId: 'o1',
        reference: String(id),
      });
    });
  });

  it('builds a reconciled body from the entry, and keeps a refusal a refusal', async () => {
    const refused = { key: 'r', json: { order: 'o2', fail: 402 } };
    await app.post('/reconcile', call);
    await app.post('/reconcile', refused);
    await age(app, 2 * DAY);

    expect((await app.post('/reconcile', call)).json).toEqual(
      await statusOf(app, 'reconcile', 'k'),
    );
    const late = await app.post('/reconcile', refused);
    expect([gist(late), late.json.state]).toEqual(['402 reconciled', 'failed']);
    expect(await app.count(Shipment)).toBe(1);
  });

  it.each(POLICIES)("takes another account's key as new, under %s", async (policy) => {
    const nothing = await statusOf(app, policy, 'k', 'Alice');
    await app.post(`/${policy}`, call);
    expect(await statusOf(app, policy, 'k', 'Alice')).toEqual(nothing);
    expect(nothing).toMatchObject({ state: 'not_found', recognizedSince: expect.any(String) });
    await expire(app, policy, 'k');

    expect(await send(app, policy, { ...call, account: 'Alice' })).toBe('201');
    expect(await app.count(Shipment)).toBe(2);
  });

  it('requires a key, and writes no entry for an attempt that frees it', async () => {
    expect(await send(app, 'reject', { json: call.json })).toBe('400 key_required');
    expect(await send(app, 'reject', { key: 'k', json: { order: 'o1', fail: 503 } })).toBe('503');

    expect((await statusOf(app, 'reject', 'k')).state).toBe('not_found');
    expect(await send(app, 'reject', call)).toBe('201');
    expect(await app.count(Shipment)).toBe(1);
  });

  it('says that an attempt is in progress, to its own account only', async () => {
    const gate = new Gate();
    app.nest.get(ShipmentsFixture).next = () => gate.pass();
    const first = app.post('/reject', call);
    await gate.reached;
    const byId = { account: 'alice', operation: 'reject', businessId: 'o1' };
    const states = [await statusOf(app, 'reject', 'k'), await ledgerOf(app).find(byId)];
    const foreign = statusOf(app, 'reject', 'k', 'bob');
    gate.open();
    await first;

    expect(states.map(({ state }) => state)).toEqual(['in_progress', 'in_progress']);
    expect((await foreign).state).toBe('not_found');
    expect(await ledgerOf(app).find(byId)).toEqual(await statusOf(app, 'reject', 'k'));
  });

  it.each(POLICIES)(
    'still protects an account whose responses are erased, under %s',
    async (policy) => {
      await app.post(`/${policy}`, call);
      expect(await app.nest.get(IdempotencyService).eraseResponses('alice')).toMatchObject({
        erased: 1,
      });

      expect(await send(app, policy, call)).toBe(LATE[policy]);
      expect(await send(app, policy, { ...call, key: 'fresh' })).toBe('422 operation_exists');
      expect(await app.count(Shipment)).toBe(1);
    },
  );

  it('keeps no body, key or intent in any of its tables', async () => {
    const secret = { key: 'the-key-itself', json: { order: 'o1', note: 'card-4242' } };
    expect((await app.post('/hold', secret)).json.note).toBe('card-4242');
    await expire(app, 'hold', secret.key);
    await app.post('/hold', secret);
    const { intent } = await ledgerOf(app).authorize({
      ...named('hold', secret.key),
      ...signed,
      request: { body: secret.json },
    });

    let stored = '';
    for (const { tableName } of app.dataSource.entityMetadatas) {
      if (tableName === 'idempotency_record' || tableName === 'shipment') continue;
      stored += JSON.stringify(await app.dataSource.query(`SELECT * FROM ${tableName}`));
    }
    expect(stored).toContain(signed.reason);
    expect(stored).not.toMatch(new RegExp(`card-4242|the-key-itself|${intent}`));
  });

  describe('given work that finished long ago', () => {
    const instructions = ['a', 'b', 'c'].map((name) => ({ key: name, json: { order: name } }));
    const deliver = async (policy, change = (each) => each) => {
      const answers = new Set();
      for (const each of instructions) answers.add(await send(app, policy, change(each)));
      return [...answers];
    };

    it.each(POLICIES)('lets no backup, device or export repeat it, under %s', async (policy) => {
      await deliver(policy);
      await age(app, 90 * DAY);
      await sweep(app.nest);

      const restoredClient = await deliver(policy);
      const headers = firstSent(Date.now() - 90 * DAY);
      const lateDevice = await deliver(policy, (each) => ({ ...each, headers }));
      const supportExport = await deliver(policy, (each) => ({ ...each, key: `row-${each.key}` }));

      expect([restoredClient, lateDevice]).toEqual([[LATE[policy]], [LATE[policy]]]);
      expect(supportExport).toEqual(['422 operation_exists']);
      expect(await app.count(Shipment)).toBe(3);
      expect(await app.count('IdempotencyEntry')).toBe(3);
      expect((await statusOf(app, policy, 'a')).effects).toMatchObject([{ state: 'confirmed' }]);
    });
  });

  describe('given Idempotency-First-Sent', () => {
    it('runs an old instruction that it can vouch never ran', async () => {
      await reset(app, Date.now() - 30 * DAY);

      expect(await send(app, 'reject', { ...call, headers: firstSent(Date.now() - 7 * DAY) })).toBe(
        '201',
      );
      expect(await app.count(Shipment)).toBe(1);
    });

    it.each(POLICIES)('does not run one from before it was turned on, under %s', async (policy) => {
      const old = { ...call, headers: firstSent(Date.now() - 2 * DAY) };
      const recent = { key: 'r', json: {}, headers: firstSent(Date.now() - HOUR) };

      expect(await send(app, policy, old)).toBe(policy === 'reject' ? LATE.reject : LATE.hold);
      expect((await statusOf(app, policy, 'k')).state).toBe(
        policy === 'reject' ? 'not_found' : 'held',
      );
      expect(await app.count(Shipment)).toBe(0);
      expect(await send(app, policy, recent)).toBe('201');
    });

    it.each(['yesterday', '2026-01-01T00:00:00Z', '', '1700000000'])(
      'refuses %j by name',
      async (date) => {
        const reply = await app.post('/reject', {
          ...call,
          headers: { 'idempotency-first-sent': date },
        });

        expect(gist(reply)).toBe('400 first_sent_invalid');
        expect(reply.json.detail).toContain('Idempotency-First-Sent');
        expect(await app.count(Shipment)).toBe(0);
      },
    );
  });

  describe('with a retention', () => {
    const since = async (operation) =>
      Date.parse((await statusOf(app, operation, 'other')).recognizedSince);

    it('forgets an entry at its end, and stops vouching for its time', async () => {
      await reset(app, Date.now() - DAY);
      await app.post('/reject', call);
      await age(app, 399 * DAY);
      await sweep(app.nest);
      expect(await app.count('IdempotencyEntry')).toBe(1);
      await age(app, 2 * DAY);
      const acceptedAt = Date.parse((await statusOf(app, 'reject', 'k')).acceptedAt);
      await sweep(app.nest);

      expect(await app.count('IdempotencyEntry')).toBe(0);
      expect(await since('reject')).toBe(acceptedAt + 1);
      expect(await since('hold')).toBeLessThan(acceptedAt);
      expect(await send(app, 'reject', { ...call, headers: firstSent(acceptedAt) })).toBe(
        LATE.reject,
      );
      expect(await app.count(Shipment)).toBe(1);
    });

    it('never moves recognizedSince back for an older entry that is swept later', async () => {
      const { id } = (await app.post('/lifelong', call)).json;
      await age(app, 100 * DAY);
      const newer = await app.post('/lifelong', { key: 'n', json: {} });
      const forget = async (shipment) => {
        await app.request('DELETE', `/lifelong/${shipment}`);
        await age(app, 31 * DAY);
        const before = await since('lifelong');
        await sweep(app.nest);
        return Math.sign((await since('lifelong')) - before);
      };

      expect([await forget(newer.json.id), await forget(id)]).toEqual([1, 0]);
      expect(await app.count('IdempotencyEntry')).toBe(0);
    });

    it('does not make a deleted resource again, for its life and the grace', async () => {
      const { id } = (await app.post('/lifelong', call)).json;
      await age(app, 5000 * DAY);
      await sweep(app.nest);
      await app.request('DELETE', `/lifelong/${id}`);
      await age(app, 29 * DAY);
      await sweep(app.nest);

      const late = await app.post('/lifelong', call);
      expect([gist(late), late.json.reference]).toEqual(['201 reconciled', String(id)]);
      expect(await send(app, 'lifelong', { ...call, key: 'fresh' })).toBe('422 operation_exists');
      expect(await ledgerOf(app).release(named('lifelong', 'k'))).toBe(0);
      expect(await app.count(Shipment)).toBe(0);
      await age(app, 2 * DAY);
      await sweep(app.nest);
      expect(await app.count('IdempotencyEntry')).toBe(0);
      expect(await app.count('IdempotencyDecision')).toBe(0);
    });

    it('undoes a release with the attempt that made it', async () => {
      const { id } = (await app.post('/lifelong', call)).json;
      const removal = await app.request('DELETE', `/lifelong/${id}`, { json: { fail: 409 } });
      await age(app, 31 * DAY);
      await sweep(app.nest);

      expect(removal.status).toBe(409);
      expect(await app.count(Shipment)).toBe(1);
      expect(await ledgerOf(app).decisions(named('lifelong', 'k'))).toEqual([]);
    });

    it('forgets a refusal without a release, but never an open hold', async () => {
      await app.post('/lifelong', { key: 'r', json: { fail: 402 } });
      await app.post('/hold', call);
      await expire(app, 'hold', 'k');
      await app.post('/hold', call);
      await age(app, 5000 * DAY);
      await sweep(app.nest);

      expect(await app.count('IdempotencyEntry')).toBe(1);
      expect((await statusOf(app, 'hold', 'k')).state).toBe('held');
    });
  });
});
