import { EffectNotSentError, EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { scripted } from '../../contract/effects/scripted.js';
import { startWorker } from '../../contract/effects/start-worker.js';
import { startApp, type TestApp } from '../../support/app.js';
import { deferred } from '../../support/gates.js';
import type { Bench } from '../bench.js';
import { interleave, median, ratios, report, spread } from '../rounds.js';

const EFFECTS = 10_000;
const EFFECTS_IN_AN_ATTEMPT = 100;

async function enqueueAll(app: TestApp, name: string, destinations: number): Promise<void> {
  const outbox = app.nest.get(EffectOutbox);
  for (let first = 0; first < EFFECTS; first += EFFECTS_IN_AN_ATTEMPT) {
    const job = { operation: 'publish', account: 'shop', key: randomUUID() };
    await app.nest.get(IdempotencyService).run(job, async () => {
      for (let index = first; index < first + EFFECTS_IN_AN_ATTEMPT; index++) {
        const destination = index % destinations;
        await outbox.enqueue(name, destination, { destination });
      }
    });
  }
}

/** Tries in a second, until each effect of a backlog has had its first. */
async function rate(app: TestApp, destinations: number, isDown = (_: number) => false) {
  const name = `webhook-${randomUUID()}`;
  await enqueueAll(app, name, destinations);
  await app.database.query('VACUUM ANALYZE');

  const done = deferred<number>();
  let [tries, startedAt] = [0, 0];
  function deliver(destination: number) {
    startedAt ||= performance.now();
    if (++tries === EFFECTS) done.resolve(performance.now());
    if (isDown(destination)) throw new EffectNotSentError();
  }
  const handler = scripted(name, { deliver }, { backoff: { initial: '1h', max: '1h' } });
  const worker = await startWorker(app.database, [handler], { dispatch: {} });
  const endedAt = await done.promise;
  await worker.close();
  app.logs.length = 0;
  await app.database.query('TRUNCATE idempotency_effect, idempotency_entry');
  return EFFECTS / ((endedAt - startedAt) / 1000);
}

/** The same backlog for few destinations and for many. */
export async function destinations(bench: Bench): Promise<void> {
  const app = await startApp({ database: await bench.database() });
  const rates = await interleave({
    few: () => rate(app, 10),
    many: () => rate(app, EFFECTS),
    halfDown: () => rate(app, EFFECTS, (destination) => destination % 2 === 0),
  }).finally(() => app.close());

  for (const [what, many] of [
    ['10,000 destinations, against 10', rates.many],
    ['the same, with half of them down', rates.halfDown],
  ] as const) {
    const perSecond = [many, rates.few].map((values) => median(values).toFixed(0)).join(' and ');
    report(what, `${spread(ratios(many, rates.few))}: ${perSecond} tries a second`);
  }
}
