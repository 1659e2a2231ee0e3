import { EffectNotSentError, EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, Gate, until, useApp } from '../../support/index.js';
import { scripted } from './scripted.js';

describeEach(databases, 'a destination', (database) => {
  const tries: string[] = [];
  const sent: string[] = [];
  const behaviours = new Map<string, () => unknown>();
  async function deliver(destination: string) {
    tries.push(destination);
    await behaviours.get(destination)?.();
    sent.push(destination);
  }
  const options = { window: '1h', timeout: '10m', maxTries: 3 };
  const app = useApp(
    { database },
    {
      providers: ['hook', 'mixed', 'flaky'].map((name) => scripted(name, { deliver }, options)),
      idempotency: { dispatch: { interval: 100 } },
    },
  );
  const countOf = (list: string[], destination: string) =>
    list.filter((each) => each === destination).length;
  let jobs = 0;

  function enqueue(name: string, destination: string, count = 1) {
    const job = { operation: 'publish', account: 'alice', key: `job-${jobs++}` };
    const options = { destination: destination === 'none' ? undefined : destination };
    return app.nest.get(IdempotencyService).run(job, async () => {
      for (let n = 0; n < count; n++) {
        await app.nest.get(EffectOutbox).enqueue(name, destination, options);
      }
    });
  }

  it('is served while the backlogs of two others hang, each within its own concurrency', async () => {
    const hanging = new Gate();
    for (const destination of ['dead', 'deader']) {
      behaviours.set(destination, () => hanging.pass());
      await enqueue('hook', destination, 130);
    }
    await enqueue('hook', 'alive');

    try {
      await until(() => sent.includes('alive'));
      expect([countOf(tries, 'dead'), countOf(tries, 'deader')]).toEqual([16, 16]);
    } finally {
      hanging.open();
    }
    await until(() => sent.length === 261, 40_000);
    expect(tries).toHaveLength(261);
  });

  it('is served while the effects that have no destination hang', async () => {
    const hanging = new Gate();
    behaviours.set('none', () => hanging.pass());
    await enqueue('mixed', 'none', 20);
    await until(() => hanging.arrivals === 16);
    await enqueue('mixed', 'named');

    await until(() => sent.includes('named')).finally(() => hanging.open());
    await until(() => countOf(sent, 'none') === 20);
  });

  it('has an outage of its own, which the successes of others do not end', async () => {
    const url = 'https://down.example/?token=secret';
    behaviours.set(url, () => Promise.reject(new EffectNotSentError()));
    const logged = (text: string) => app.logs.filter((line) => line.text.includes(text)).length;
    await enqueue('flaky', url, 6);
    await until(() => logged('All tries are failing') === 1);

    await enqueue('flaky', 'up', 20);
    await until(() => countOf(sent, 'up') === 20);
    const before = countOf(tries, url);
    await until(() => countOf(tries, url) > before);
    expect(logged('answers again')).toBe(0);

    behaviours.delete(url);
    await until(() => countOf(sent, url) === 6);
    expect([logged('answers again'), logged('secret')]).toEqual([1, 0]);
  });
});
