import { Body, Controller, Post } from '@nestjs/common';
import { IdempotencyLease, IdempotencyRecord, Idempotent } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import {
  type AppOptions,
  createDatabase,
  databases,
  startApp,
  type TestApp,
  type TestDatabase,
} from '../../support/index.js';
import {
  age,
  DAY,
  ShipmentsFixture,
  shipmentsOptions,
  firstSent,
  HOUR,
  ledgerOf,
  named,
  send,
  Shipment,
  signed,
  statusOf,
  withIntent,
} from './shipments-fixture.js';

/** It takes all its options from the module. */
@Controller()
class ShipController {
  constructor(private readonly fixture: ShipmentsFixture) {}

  @Post('ship')
  @Idempotent('ship')
  ship(@Body() body) {
    return this.fixture.ship(body);
  }
}

const call = { key: 'k', json: { order: 'o1' } };
const [OLD, NEW] = ['o'.repeat(32), 'n'.repeat(32)];

describe('a ledger from one release to the next', () => {
  let database: TestDatabase;
  let app: TestApp | undefined;

  /** Replaces the running app with another on the same data. */
  async function deploy(idempotency: AppOptions['idempotency'], more: AppOptions = {}) {
    const memory = app &&
      database.name === 'sqljs' && { database: app.dataSource.sqljsManager.exportDatabase() };
    await app?.close();
    const typeorm = { ...memory, ...more.typeorm };
    app = await startApp(
      { database },
      shipmentsOptions({ controllers: [ShipController], ...more, idempotency, typeorm }),
    );
  }
  const commitments = async () =>
    (await app.dataSource.getRepository('IdempotencyEntry').find()).map(
      (entry) => entry.commitment,
    );

  beforeEach(async () => (database = await createDatabase(databases[0])));
  afterEach(async () => {
    await app?.close();
    app = undefined;
    await database.drop();
  });

  it('is not needed by an app that has only the record and the lease', async () => {
    const typeorm = { entities: [Shipment, IdempotencyRecord, IdempotencyLease] };
    await deploy({}, { typeorm });
    const headers = { 'idempotency-first-sent': 'ignored', 'idempotency-intent': 'ignored' };

    expect(await send(app, 'ship', { ...call, headers })).toBe('201');
    await sweep(app.nest);
    expect((await statusOf(app, 'ship', 'k')).state).toBe('completed');
    expect(await statusOf(app, 'ship', 'k2')).toHaveProperty('recognizedSince');
    await expect(ledgerOf(app).release(named('ship', 'k'))).rejects.toThrow('idempotencyEntities');
    await expect(deploy({ ledger: true }, { typeorm })).rejects.toThrow(
      /"ship".*idempotencyEntities/,
    );
  });

  it('takes over the records that it finds, and remembers when it started', async () => {
    await deploy({});
    await app.post('/ship', call);
    const turnedOn = Date.now();
    await deploy({ ledger: true });
    const { recognizedSince } = await statusOf(app, 'ship', 'other');
    await deploy({ ledger: { retention: '900d' } });

    expect(Date.parse(recognizedSince)).toBeGreaterThanOrEqual(turnedOn);
    expect(await statusOf(app, 'ship', 'other')).toMatchObject({ recognizedSince });
    expect(await send(app, 'ship', call)).toBe('201 replayed');
    await age(app, 2 * DAY);
    expect(await send(app, 'ship', call)).toBe('422 key_expired');
    expect((await statusOf(app, 'ship', 'k')).state).toBe('completed');
    await sweep(app.nest);
    const headers = firstSent(turnedOn - 2 * DAY - HOUR);
    expect(await send(app, 'ship', { ...call, headers })).toBe('422 key_expired');
    expect(await app.count(Shipment)).toBe(1);
  });

  it('holds what an instance without it ran during a rolling deploy, given a gap', async () => {
    await deploy({ ledger: true });
    await age(app, 2 * HOUR);
    await deploy({});
    await app.post('/ship', call);
    await deploy({ ledger: true });
    await ledgerOf(app).declareGap({
      from: new Date(Date.now() - 2 * HOUR),
      to: new Date(),
      ...signed,
    });
    await age(app, 2 * DAY);
    await sweep(app.nest);

    const headers = firstSent(Date.now() - 2 * DAY - HOUR);
    expect(await send(app, 'ship', { ...call, headers })).toBe('423 operation_held');
    expect(await app.count(Shipment)).toBe(1);
  });

  it('reads commitments from before a secret and under an old one, and writes under the new', async () => {
    const keys = ['none', 'old', 'new'];
    for (const [index, commitmentSecret] of [undefined, OLD, [NEW, OLD]].entries()) {
      await deploy({ afterWindow: 'reconcile', commitmentSecret });
      await app.post('/ship', { ...call, key: keys[index] });
    }
    await age(app, 2 * DAY);

    expect(new Set(await commitments()).size).toBe(3);
    for (const key of keys) {
      expect(await send(app, 'ship', { ...call, key })).toBe('201 reconciled');
      expect(await send(app, 'ship', { key, json: {} })).toBe('422 key_reused');
    }
    const { intent } = await ledgerOf(app).authorize({ ...named('ship', 'old'), ...signed });
    expect(await send(app, 'ship', withIntent(call, 'again', intent))).toBe('201');
    expect(await app.count(Shipment)).toBe(4);
  });

  it('holds a late delivery whose secret is gone, since it cannot compare it', async () => {
    await deploy({ afterWindow: 'reconcile', encryption: { keys: [OLD] } });
    await app.post('/ship', call);
    await age(app, 2 * DAY);
    await deploy({ afterWindow: 'reconcile', commitmentSecret: NEW });

    expect(await send(app, 'ship', call)).toBe('423 operation_held');
    expect(await app.count(Shipment)).toBe(1);
    const approval = { ...named('ship', 'k'), ...signed, request: { body: call.json } };
    const { intent } = await ledgerOf(app).authorize(approval);
    expect(await send(app, 'ship', withIntent(call, 'again', intent))).toBe('201');
  });

  it('refuses a short secret by name', async () => {
    await expect(deploy({ commitmentSecret: 'short' })).rejects.toThrow('"commitmentSecret"');
  });
});
