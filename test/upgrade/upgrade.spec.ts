import { readdirSync, readFileSync } from 'node:fs';
import { EffectHandler, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { DataSource } from 'typeorm';
import type { AppOptions } from '../support/app.js';
import { type TestApp, until } from '../support/index.js';
import { openShop, REQUESTS, runJob, runs, SECRET } from './shop.js';

const here = new URL('.', import.meta.url);
const files = readdirSync(here).filter((name) => name.endsWith('.sqlite'));

@EffectHandler('charge', { authority: 'payments', window: 0 })
class Charge {
  readonly charged: unknown[] = [];
  readonly outcomes: unknown[] = [];

  async deliver({ payload }) {
    return { reference: `ch_${this.charged.push(payload)}` };
  }

  settled({ payload }, { state }) {
    this.outcomes.push({ ...payload, state });
  }
}

describe('the tables of format 1', () => {
  const bytes = () => new Uint8Array(readFileSync(new URL('format-1.sqlite', here)));
  const unmigrated = () => ({ database: bytes(), synchronize: false });

  it('stop the boot of an app that has a ledger, and say why', async () => {
    const starting = openShop(undefined, { typeorm: unmigrated() } as AppOptions);
    await expect(starting).rejects.toThrow(/from an earlier version.*idempotencyMigrations/);
  });

  it('serve an app that has none', async () => {
    const app = await openShop(undefined, { controllers: [], typeorm: unmigrated() } as AppOptions);
    onTestFinished(() => app.close());
    const result = await runJob(app, 'clear-job');
    await sweep(app.nest);

    expect(await app.nest.get(IdempotencyService).eraseResponses('alice')).toBeGreaterThan(0);
    expect(result).toMatchObject({ at: new Date(0) });
    expect(app.logs.filter(({ level }) => level !== 'log')).toEqual([
      { level: 'warn', text: expect.stringContaining('no handler has taken it') },
    ]);
  });

  it('owe no settled() call for an effect that was settled in them', async () => {
    const old = await new DataSource({ type: 'sqljs', database: bytes() }).initialize();
    await old.query(`UPDATE idempotency_effect SET state = 'confirmed', payload = NULL, dueAt = NULL
      WHERE payload LIKE '%sealed%'`);
    const app = await openShop(old.sqljsManager.exportDatabase(), { providers: [Charge] });
    await old.destroy();
    const { outcomes } = app.nest.get(Charge);
    await until(() => outcomes.length > 0).finally(() => app.close());

    expect(outcomes).toHaveLength(1);
    expect(app.logs.filter(({ level }) => level !== 'log')).toEqual([]);
  });
});

describe.each(files)('the database in %s', (file) => {
  let app: TestApp;

  beforeAll(async () => {
    app = await openShop(new Uint8Array(readFileSync(new URL(file, here))), {
      providers: [Charge],
      idempotency: { encryption: { keys: ['a newer secret, which now does the writing', SECRET] } },
    });
  });
  afterAll(() => app.close());
  afterEach(() => expect(runs.count).toBe(0));

  it("has the entities' schema once it is migrated", async () => {
    const { upQueries } = await app.dataSource.driver.createSchemaBuilder().log();
    expect(upQueries).toEqual([]);
  });

  it('delivers the effects that were pending', async () => {
    await until(() => expect(app.nest.get(Charge).charged).toEqual([{ amount: 5 }, { amount: 5 }]));
    const outcome = { amount: 5, state: 'confirmed' };
    await until(() => expect(app.nest.get(Charge).outcomes).toEqual([outcome, outcome]));
  });

  describe.each(['clear', 'sealed'])('with what was stored %s', (prefix) => {
    const image = [201, 'image/png', Buffer.from([0, 255, 128])];
    const json = (status: number, body: object) => [
      status,
      'application/json; charset=utf-8',
      Buffer.from(JSON.stringify(body)),
    ];

    it.each([
      ['json', json(201, { id: 7, label: 'Bücher 📚' })],
      ['refusal', json(409, { message: 'Sold out', error: 'Conflict', statusCode: 409 })],
      ['empty', image],
      ['upload', image],
    ])('replays the %s request', async (name, answer) => {
      const [path, call] = REQUESTS[name];
      const retry = await app.post(path, { ...call, key: `${prefix}-${name}` });

      expect([retry.status, retry.headers['content-type'], retry.bytes]).toEqual(answer);
      expect(retry.replayed).toBe(true);
    });

    it("replays a job's result", async () => {
      expect(await runJob(app, `${prefix}-job`)).toEqual({ at: new Date(0), total: 2n ** 64n });
    });

    it('reconciles a late delivery, and knows its business id', async () => {
      const json = { cart: `${prefix}-paid` };
      const late = await app.post('/payments', { key: `${prefix}-paid`, json });
      const fresh = await app.post('/payments', { key: 'fresh', json });

      expect(late.json).toMatchObject({ state: 'completed', reference: `payment-of-${json.cart}` });
      expect(fresh.json.code).toBe('idempotency_operation_exists');
    });
  });
});
