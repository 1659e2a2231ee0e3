import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { HttpException } from '@nestjs/common';
import * as current from 'nestjs-typeorm-idempotency';
import {
  describeEach,
  serverDatabases,
  startApp,
  type TestApp,
  useDatabase,
} from '../support/index.js';
import { extractReleased } from '../support/released.js';

const failed = { state: 'failed', by: 'support', reason: 'Asked the provider.' } as const;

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
    const directory = extractReleased();
    const released = await import(join(directory, 'index.ts')).finally(() =>
      rmSync(directory, { recursive: true }),
    );
    const migrating = ({ idempotencyEntities, idempotencyMigrations }) => ({
      entities: idempotencyEntities,
      migrations: idempotencyMigrations,
      migrationsRun: true,
      synchronize: false,
    });
    const imports = [released.IdempotencyModule.forRoot({})];
    apps.push(
      await startApp({ database }, { idempotency: false, imports, typeorm: migrating(released) }),
    );
    old = actionsOf(apps[0], released);
    beforeUpgrade = await old.pay('before', ['a', 'b']);
    apps.push(await startApp({ database }, { typeorm: migrating(current) }));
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
