import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { HttpException, type Type } from '@nestjs/common';
import * as current from 'nestjs-typeorm-idempotency';
import { IsNull } from 'typeorm';
import { ageEffects, HOUR } from '../contract/effects/checkout.js';
import type { DatabaseAddress } from '../support/database.js';
import {
  describeEach,
  serverDatabases,
  startApp,
  type TestApp,
  until,
  useDatabase,
} from '../support/index.js';
import { extractReleased } from '../support/released.js';

const failed = { state: 'failed', by: 'support', reason: 'Asked the provider.' } as const;

let loading: Promise<typeof current> | undefined;

function loadReleased() {
  if (loading) return loading;
  const directory = extractReleased();
  return (loading = import(join(directory, 'index.ts')).finally(() =>
    rmSync(directory, { recursive: true }),
  ));
}

/** Runs that version's migrations, as a deploy would. */
function startVersion(version: typeof current, database: DatabaseAddress, providers: Type[] = []) {
  return startApp(
    { database },
    {
      idempotency: false,
      imports: [version.IdempotencyModule.forRoot({ dispatch: { interval: 50 } })],
      providers,
      typeorm: {
        entities: version.idempotencyEntities,
        migrations: version.idempotencyMigrations,
        migrationsRun: true,
        synchronize: false,
      },
    },
  );
}

/** What one version does with calls in line. Each is lost, unless `ending` says otherwise. */
function actionsOf({ nest }: TestApp, version: typeof current) {
  const idempotency = nest.get(version.IdempotencyService);
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });
  return {
    effects: nest.get(version.EffectOutbox),
    stateOf: async (key: string) =>
      (await nest.get(version.OperationLedger).find(selector(key))).state,
    /** Gives the downstream keys, which are none if it was not run. */
    async pay(order: string, names: string[], ending?: 'paid' | 'declined', key = order) {
      const ledger = { id: () => order, external: { authority: 'payments', window: '24h' } };
      const keys: string[] = [];
      const work = () => {
        keys.push(...names.map((name) => idempotency.current()!.downstreamKey(name)));
        if (ending === 'declined') idempotency.current()!.providerRefused();
        if (ending !== 'paid') throw new HttpException('Not paid.', ending ? 402 : 500);
      };
      const record = (status: number) => status === 402;
      await idempotency.run({ ...selector(key), ledger, record }, work).catch(() => undefined);
      return keys;
    },
  };
}

describeEach(serverDatabases, 'calls in line across an upgrade', (name) => {
  const apps: TestApp[] = [];
  afterAll(() => Promise.all(apps.map((app) => app.close())));
  const database = useDatabase(name);
  let old: ReturnType<typeof actionsOf>;
  let now: typeof old;
  let beforeUpgrade: string[];

  beforeAll(async () => {
    const released = await loadReleased();
    apps.push(await startVersion(released, database));
    old = actionsOf(apps[0], released);
    beforeUpgrade = await old.pay('before', ['a', 'b']);
    apps.push(await startVersion(current, database));
    now = actionsOf(apps[1], current);
  }, 120_000);

  it('lets no named refusal settle the row that the released version wrote', async () => {
    await now.effects.settle(beforeUpgrade[1], failed);
    await now.pay('before', ['b'], 'declined');

    expect([await old.stateOf('before'), await now.stateOf('before')]).toEqual([
      'unknown',
      'unknown',
    ]);
    expect(await now.pay('before', ['a'], 'paid', 'again')).toEqual([]);
    expect(await now.pay('before', ['a'], 'paid')).toEqual([beforeUpgrade[0]]);
    expect(await now.stateOf('before')).toBe('completed');
  });

  it('lets the released version fail none of several calls', async () => {
    const [, b] = await now.pay('several', ['a', 'b']);
    await expect(old.effects.settle(b, failed)).rejects.toMatchObject({ code: 'not_found' });
    expect(await old.pay('several', ['b'], 'declined')).toEqual([b]);
    await now.effects.settle(b, failed);

    expect(await now.stateOf('several')).toBe('unknown');
    for (const { pay } of [old, now])
      expect(await pay('several', ['a'], 'paid', 'anew')).toEqual([]);
  });

  it('lets the released version finish an only call', async () => {
    const keys = await now.pay('only', ['a']);

    expect(await old.pay('only', ['a'], 'paid')).toEqual(keys);
    expect(await now.stateOf('only')).toBe('completed');
  });
});

describeEach(serverDatabases, 'effects across an upgrade', (name) => {
  const database = useDatabase(name);
  const options = { authority: 'payments', window: '24h', backoff: { initial: '10m' } } as const;
  const sends: Record<string, string[]> = { confirmed: [], lost: [], unsent: [] };
  const settled: string[] = [];

  it('finishes the unsettled under their keys, and calls settled() for those alone', async () => {
    const released = await loadReleased();
    @released.EffectHandler('charge', options)
    class OldCharge {
      async deliver({ key, payload: order }) {
        if (order === 'unsent') throw new released.EffectNotSentError();
        sends[order].push(key);
        if (order === 'lost') throw new Error('The reply was lost.');
        return { reference: order };
      }
    }
    @current.EffectHandler('charge', options)
    class Charge {
      async deliver({ key, payload: order }) {
        sends[order].push(key);
        return { reference: order };
      }

      settled({ payload: order }) {
        settled.push(order);
      }
    }

    const old = await startVersion(released, database, [OldCharge]);
    const keys: string[] = [];
    for (const order in sends) {
      const job = { account: 'alice', operation: 'pay', key: order, ledger: true };
      const enqueue = () => old.nest.get(released.EffectOutbox).enqueue('charge', order);
      keys.push((await old.nest.get(released.IdempotencyService).run(job, enqueue)).key);
    }
    await until(async () => (await old.count('IdempotencyEffect', { tries: 1 })) === 3);
    await old.close();

    const app = await startVersion(current, database, [Charge]);
    await ageEffects(app, HOUR, ...keys);
    const done = { name: 'charge', state: 'confirmed', payload: IsNull() };
    await until(async () => (await app.count('IdempotencyEffect', done)) === 3).finally(() =>
      app.close(),
    );

    const [confirmed, lost, unsent] = keys;
    expect(sends).toEqual({ confirmed: [confirmed], lost: [lost, lost], unsent: [unsent] });
    expect(settled.sort()).toEqual(['lost', 'unsent']);
  }, 120_000);
});
