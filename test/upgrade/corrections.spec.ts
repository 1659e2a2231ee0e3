// The released version's own code writes and reads here, beside this one.
import { Controller, Inject, Post } from '@nestjs/common';
import * as current from 'nestjs-typeorm-idempotency';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { DataSource } from 'typeorm';
import { CONSOLE } from '../contract/console/desk.js';
import {
  describeEach,
  serverDatabases,
  startApp,
  type TestApp,
  useDatabase,
} from '../support/index.js';
import { extractReleased } from '../support/released.js';

const charges: string[] = [];

function shopOf(version: typeof current) {
  const ledger = {
    id: ({ body }) => body.order,
    external: { authority: 'payments', window: '1h' },
    ...(version === current && { describe: ({ body }) => `Order ${body.order}` }),
  } as const;

  @Controller()
  class Payments {
    constructor(
      @Inject(version.IdempotencyService) private readonly idempotency: current.IdempotencyService,
    ) {}

    @Post('pay')
    @version.Idempotent('pay', { ledger })
    pay() {
      const attempt = this.idempotency.current()!;
      attempt.downstreamKey('charge');
      charges.push(attempt.key);
      if (attempt.key === 'lost') throw new Error('The reply was lost.');
    }
  }

  return {
    controllers: [Payments],
    idempotency: false as const,
    imports: [version.IdempotencyModule.forRoot({ console: CONSOLE })],
    typeorm: { entities: version.idempotencyEntities, synchronize: version !== current },
  };
}

describeEach(serverDatabases, 'what support decides in a rolling deploy', (name) => {
  let old: TestApp;
  let app: TestApp;
  let directory: string;
  afterAll(async () => {
    await old?.close();
    await app?.close();
    rmSync(directory, { recursive: true });
  });
  const database = useDatabase(name);
  const pay = async (at: TestApp, key: string, order: string, headers = {}) =>
    (await at.post('/pay', { key, json: { order }, headers })).status;

  beforeAll(async () => {
    directory = extractReleased();
    old = await startApp({ database }, shopOf(await import(join(directory, 'index.ts'))));
    await pay(old, 'lost', 'lost');
    const migrations = current.idempotencyMigrations.slice(2);
    const source = await new DataSource({ ...database.options, migrations }).initialize();
    await source.runMigrations().finally(() => source.destroy());
    app = await startApp({ database }, shopOf(current));
  }, 120_000);
  beforeEach(() => void (charges.length = 0));

  it('has the released version refuse a revoked intent', async () => {
    await pay(app, 'first', 'paid');
    const ledger = app.nest.get(current.OperationLedger);
    const decision = {
      account: 'alice',
      operation: 'pay',
      key: 'first',
      by: 'sam',
      reason: 'Asked',
    };
    const [revoked, kept] = [await ledger.authorize(decision), await ledger.authorize(decision)];
    await ledger.revoke({ ...decision, intent: revoked.intent });

    expect(await pay(old, 'second', 'paid', { 'idempotency-intent': revoked.intent })).toBe(422);
    expect(await pay(old, 'third', 'paid', { 'idempotency-intent': kept.intent })).toBe(201);
    expect(charges).toEqual(['first', 'third']);
  });

  it('has it honour a business id that a correction has taken again', async () => {
    const { id } = await app.dataSource
      .getRepository('IdempotencyEntry')
      .findOneByOrFail({ businessId: 'lost' });
    const effect = await app.dataSource
      .getRepository('IdempotencyEffect')
      .findOneByOrFail({ entryId: id });
    const headers = { cookie: 'staff=sam', origin: app.url, 'content-type': 'text/plain' };
    for (const fields of [
      'action=fail\nversion=0\nstates=unfinished,unknown',
      'action=correct\nversion=1\nstates=unfinished,failed\nstate=confirmed',
    ]) {
      const body = `${fields}\neffect=${effect.id}\nreason=Looked it up`;
      expect((await app.post(`/console/operations/${id}`, { body, headers })).status).toBe(303);
    }

    expect([await pay(old, 'again', 'lost'), charges]).toEqual([422, []]);
  });
});
