import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, useApp } from '../../support/index.js';
import {
  ageEffects,
  checkOut,
  CheckoutController,
  HOUR,
  rowOf,
  untilAtRest,
  untilState,
} from './checkout.js';
import { bothHandlers, handlerFor, KINDS } from './handlers.js';
import { useProvider } from './provider.js';
import { startWorker } from './start-worker.js';

const shareable = databases.filter((name) => name !== 'sqljs');

describeEach(shareable, 'a deploy that changes the authority', (database) => {
  const [old, next] = [useProvider(), useProvider()];
  const app = useApp({ database }, { controllers: [CheckoutController] });

  it('leaves what the old one may have charged to a person, and sends the rest to the new', async () => {
    const lost: string[] = [];
    for (const kind of KINDS) {
      old.script(kind, 'lose');
      lost.push(await checkOut(app, kind, kind));
    }
    old.script('unsent', 'busy');
    const keys = [...lost, await checkOut(app, 'unsent', 'plain')];
    const backoff = { initial: '10m', max: '10m' };
    const before = await startWorker(app.database, bothHandlers(old, { backoff }));
    for (const key of keys) await untilAtRest(app, key);
    await before.close();

    // By now a resend is due for one, and the new provider's "absent" would count for the other.
    await ageEffects(app, HOUR, ...keys);
    await checkOut(app, 'new', 'plain');
    const after = await startWorker(app.database, bothHandlers(next, { authority: 'next' }));
    try {
      for (const order of ['unsent', 'new']) await untilState(app, order, 'completed');
      for (const [index, kind] of KINDS.entries()) {
        const row = await untilAtRest(app, lost[index]);
        expect(row).toMatchObject({ state: 'unknown', authority: `${kind}-payments`, dueAt: null });
        expect(await after.get(EffectOutbox).retry({ name: kind })).toBe(0);
      }
    } finally {
      await after.close();
    }
    expect(next.requests.map(({ order }) => order).sort()).toEqual(['new', 'unsent']);
    expect((await rowOf(app, keys[2])).authority).toBe('next');
  });

  it('does so after a retry too, for an effect that is named for the old one', async () => {
    const named = (provider: typeof old, authority: string) => [
      handlerFor(provider, 'deduplicating', {
        name: 'acme',
        authority,
        maxTries: 1,
        lookup: false,
      }),
    ];
    old.script('retried', 'lose');
    const key = await checkOut(app, 'retried', 'acme');
    const before = await startWorker(app.database, named(old, 'acme'));
    await untilAtRest(app, key).finally(() => before.close());
    // As a worker that dies leaves it, and the released version.
    await app.dataSource.getRepository('IdempotencyEffect').update(key, { failingSince: null });

    const web = await startWorker(app.database, named(old, 'acme'), { dispatch: false });
    expect(await web.get(EffectOutbox).retry({ name: 'acme' })).toBe(1);
    await web.close();
    const after = await startWorker(app.database, named(next, 'next'));
    const row = await untilAtRest(app, key).finally(() => after.close());

    expect(next.charges('retried')).toEqual([]);
    expect(row).toMatchObject({ state: 'unknown', authority: 'acme' });
  });
});
