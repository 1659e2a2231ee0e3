import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, useApp } from '../../support/index.js';
import {
  age,
  DAY,
  expire,
  firstSent,
  HOUR,
  ledgerOf,
  named,
  reset,
  send,
  Shipment,
  shipmentsOptions,
  signed,
  statusOf,
  withIntent,
} from './shipments-fixture.js';

const HELD = '423 operation_held';

describeEach(databases, 'after a restore', (database) => {
  const app = useApp({ database }, shipmentsOptions());
  const sent = (key: string, ago = HOUR, json = {}) => ({
    key,
    json: { order: 'o1', ...json },
    headers: firstSent(Date.now() - ago),
  });
  const from = new Date(Date.now() - 2 * HOUR);
  const declare = async (to = new Date(Date.now() - 60_000)) => {
    await ledgerOf(app).declareGap({ from, to, ...signed });
    return to;
  };
  const neverRan = (key: string, operation = 'reject') =>
    ledgerOf(app).resolve({ ...named(operation, key), outcome: 'never_ran', ...signed });
  const kinds = async (key: string, operation = 'reject') =>
    (await ledgerOf(app).decisions(named(operation, key))).map(({ kind }) => kind);
  beforeEach(() => reset(app, Date.now() - 30 * DAY));

  describe('a held request that never ran', () => {
    beforeEach(async () => {
      await declare();
      await age(app, 1000);
      expect(await send(app, 'reject', sent('k'))).toBe(HELD);
    });

    it('runs once under its own key, and keeps the decision', async () => {
      await neverRan('k');
      await neverRan('k');
      expect(await statusOf(app, 'reject', 'k')).toMatchObject({
        state: 'not_found',
        recognizedSince: new Date(0).toISOString(),
      });
      expect(await send(app, 'reject', sent('k', HOUR, { note: 'other' }))).toBe('422 key_reused');

      expect(await send(app, 'reject', sent('k'))).toBe('201');
      expect(await send(app, 'reject', sent('k'))).toBe('201 replayed');
      expect(await send(app, 'reject', sent('other', 0))).toBe('422 operation_exists');
      await expire(app, 'reject', 'k');
      expect(await send(app, 'reject', sent('k'))).toBe('422 key_expired');
      expect((await statusOf(app, 'reject', 'k')).state).toBe('completed');
      expect(await kinds('k')).toEqual(['held', 'never_ran', 'admitted']);
      expect(await app.count(Shipment)).toBe(1);
    });

    it('does not run once another key has taken its business id', async () => {
      await neverRan('k');

      expect(await send(app, 'reject', sent('other', 0))).toBe('201');
      expect(await send(app, 'reject', sent('k'))).toBe('422 operation_exists');
      expect(await app.count(Shipment)).toBe(1);
    });

    it('is held again by a later gap, in which it may have run', async () => {
      await neverRan('k');
      await declare();

      expect((await statusOf(app, 'reject', 'k')).recognizedSince).toBeUndefined();
      expect(await send(app, 'reject', sent('k'))).toBe(HELD);
      expect(await send(app, 'reject', sent('other', 0))).toBe('422 operation_exists');
      expect(await app.count(Shipment)).toBe(0);
    });

    it('is refused where the ledger has a run', async () => {
      await app.post('/hold', sent('ran', 0));
      await expire(app, 'hold', 'ran');
      expect(await send(app, 'hold', sent('ran', 0))).toBe(HELD);

      await expect(neverRan('ran', 'hold')).rejects.toMatchObject({ code: 'conflict' });
    });

    it('keeps its permission through an attempt that made no call in line', async () => {
      const idempotency = app.nest.get(IdempotencyService);
      const ledger = { external: { authority: 'payments', window: 0, keyed: true } };
      const job = { ...named('pay', 'job'), ledger, firstSent: new Date(Date.now() - HOUR) };
      const charge = () => void idempotency.current()!.downstreamKey('charge');
      await expect(idempotency.run(job, charge)).rejects.toMatchObject({ status: 423 });
      await neverRan('job', 'pay');

      await expect(idempotency.run(job, () => Promise.reject(new Error('Bug')))).rejects.toThrow(
        'Bug',
      );
      await idempotency.run(job, charge);
      expect((await statusOf(app, 'pay', 'job')).state).toBe('completed');
      expect(await kinds('job', 'pay')).toEqual(['held', 'never_ran', 'admitted', 'admitted']);
    });
  });

  describe('a gap with wrong dates', () => {
    const correction = { by: 'on-call', reason: 'Mistyped the year' };

    it('stops holding new work once it is shortened, and both versions are kept', async () => {
      const declaredTo = await declare(new Date(Date.now() + 365 * DAY));
      const to = new Date(Date.now() - 60_000);
      expect(await send(app, 'reject', sent('early', 0, { order: 'o0' }))).toBe(HELD);
      await ledgerOf(app).correctGap({ declaredTo, from, to, ...correction });

      expect(await send(app, 'reject', sent('new', 0))).toBe('201');
      expect(await send(app, 'reject', sent('lost', HOUR, { order: 'o2' }))).toBe(HELD);
      expect((await statusOf(app, 'reject', 'none')).recognizedSince).toBe(to.toISOString());
      for (const { by, reason } of [signed, correction]) {
        expect(await app.count('IdempotencyGap', { declaredBy: by, reason })).toBe(1);
      }
      await expect(
        ledgerOf(app).correctGap({ declaredTo, from, to, ...correction }),
      ).rejects.toThrow(to.toISOString());
    });

    it('holds more, and voids more intents, once it is lengthened', async () => {
      const declaredTo = await declare(new Date(Date.now() - 90 * 60_000));
      await app.post('/reject', sent('k'));
      const { intent } = await ledgerOf(app).authorize({ ...named('reject', 'k'), ...signed });
      const to = new Date(Date.now() + 1000);
      await ledgerOf(app).correctGap({ declaredTo, from, to, ...correction });

      expect(await send(app, 'reject', sent('lost', HOUR, { order: 'o2' }))).toBe(HELD);
      expect(await send(app, 'reject', withIntent(sent('k', -5000), 'again', intent))).toBe(
        '422 intent_invalid',
      );
    });

    it('dates no send in the future once it is shortened', async () => {
      const idempotency = app.nest.get(IdempotencyService);
      const job = {
        ...named('wire', 'job'),
        ledger: { external: { authority: 'bank', window: 0 } },
      };
      await expect(idempotency.run(job, () => Promise.reject(new Error('Lost')))).rejects.toThrow(
        'Lost',
      );
      const declaredTo = await declare(new Date(Date.now() + 365 * DAY));
      await ledgerOf(app).correctGap({ declaredTo, from, to: from, ...correction });

      const [{ lastSentAt }] = await app.dataSource.getRepository('IdempotencyEffect').find();
      expect(Math.abs(Number(lastSentAt) - Date.now())).toBeLessThan(60_000);
    });
  });
});
