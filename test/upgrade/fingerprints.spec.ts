// The released version's own code writes and reads here, beside this one.
import { Controller, Post } from '@nestjs/common';
import * as current from 'nestjs-typeorm-idempotency';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Order, Orders, withOrders } from '../contract/http/orders.js';
import {
  describeEach,
  serverDatabases,
  startApp,
  type TestApp,
  useDatabase,
} from '../support/index.js';
import { extractReleased } from '../support/released.js';

class Money {
  readonly #cents: number;

  constructor(cents: number) {
    this.#cents = cents;
  }

  get cents() {
    return this.#cents;
  }
}

function shopOf(version: typeof current, options: current.IdempotencyModuleOptions = {}) {
  @Controller()
  class Payable {
    constructor(private readonly orders: Orders) {}

    @Post('record')
    @version.Idempotent('record')
    record() {
      return this.orders.place();
    }

    @Post('entry')
    @version.Idempotent('entry', { window: 1, afterWindow: 'reconcile' })
    entry() {
      return this.orders.place();
    }
  }
  @Controller({ path: 'invoices', host: ':tenant.example.test' })
  class Invoices extends Payable {}
  @Controller('fines')
  class Fines extends Payable {}

  return {
    ...withOrders,
    controllers: [Invoices, Fines],
    idempotency: false as const,
    imports: [version.IdempotencyModule.forRoot(options)],
    typeorm: { entities: [Order, ...version.idempotencyEntities] },
  };
}

describeEach(serverDatabases, 'fingerprints in a rolling deploy', (name) => {
  const apps: Record<string, TestApp> = {};
  let released: typeof current;
  let directory: string;
  afterAll(async () => {
    for (const app of Object.values(apps)) await app.close();
    rmSync(directory, { recursive: true });
  });
  const database = useDatabase(name);

  /** What a key gets on the route with a record, and on the one whose record expires at once. */
  async function send(app: string, key: string, path = 'invoices', tenant = 'a') {
    const call = { key, headers: { host: `${tenant}.example.test` } };
    const record = await apps[app].post(`/${path}/record`, call);
    const entry = await apps[app].post(`/${path}/entry`, call);
    await sleep(5);
    return [record, entry].map((reply) => {
      if (reply.status !== 201) return reply.json.code;
      return reply.replayed || reply.headers['idempotent-reconciled'] ? 'repeated' : 'ran';
    });
  }

  beforeAll(async () => {
    directory = extractReleased();
    released = await import(join(directory, 'index.ts'));
    apps.released = await startApp({ database }, shopOf(released));
    await send('released', 'old');
    apps.current = await startApp({ database }, shopOf(current));
    apps.keyed = await startApp(
      { database },
      shopOf(current, { fingerprintSecret: 's'.repeat(32) }),
    );
  }, 120_000);

  it.each(['current', 'keyed'])('let the %s version repeat what has no origin', async (app) => {
    expect(await send(app, 'old')).toEqual(['repeated', 'repeated']);
    expect(await apps[app].count(Order)).toBe(2);
  });

  it('let the released version repeat what has one', async () => {
    const reused = Array(2).fill('idempotency_key_reused');

    expect(await send('current', 'new')).toEqual(['ran', 'ran']);
    expect(await send('released', 'new')).toEqual(['repeated', 'repeated']);
    expect(await send('current', 'new', 'invoices', 'b')).toEqual(reused);
    expect(await send('current', 'new', 'fines')).toEqual(reused);
    expect(await apps.current.count(Order)).toBe(4);
    expect(
      await apps.current.count('IdempotencyEntry', {
        origin: '1059956520740701815:3512937742570191037',
      }),
    ).toBe(1);
  });

  it('let this version replay an input that it would refuse to run', async () => {
    const input = { total: new Money(5), match: /a/, file: new Blob(['a']), cause: new Error('a') };
    const job = { account: 'alice', operation: 'bill', key: 'old', input };
    const service = apps.current.nest.get(current.IdempotencyService);
    await apps.released.nest.get(released.IdempotencyService).run(job, () => 'first');

    expect(await service.run(job, () => 'second')).toBe('first');
    await expect(service.run({ ...job, key: 'new' }, () => 'second')).rejects.toThrow(TypeError);
  });

  it('keep the released version from running a keyed request again', async () => {
    expect(await send('keyed', 'secret')).toEqual(['ran', 'ran']);
    expect(await send('released', 'secret')).toEqual([
      'idempotency_record_unreadable',
      'idempotency_operation_held',
    ]);
    expect(await apps.keyed.count(Order)).toBe(6);
  });
});
