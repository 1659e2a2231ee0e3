import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../bench.js';
import { report } from '../rounds.js';
import { ORDER, type Setup } from '../shop.js';

const RETRY_FOR = 15;

/** `kill -9` once the handler's `save()` has returned, and then the client's retries. */
export async function kill(bench: Bench): Promise<void> {
  const setups: Record<string, Setup> = {
    'no protection': { protection: 'none' },
    'this package': { protection: 'ours' },
    'peer on durable Redis': { protection: 'peer', redis: await bench.redis() },
  };
  for (const [name, setup] of Object.entries(setups)) {
    const { app, database } = await bench.subject(setup);
    const gate = await app.hold('saved');
    const lost = app.post('/mortal', { key: 'k', json: ORDER }).catch(() => undefined);
    await gate.reached;
    await app.kill();
    await lost;

    const restarted = await bench.subject(setup, database);
    const retry = async () =>
      (await restarted.app.post('/mortal', { key: 'k', json: ORDER })).status;
    let status = await retry();
    for (let seconds = 0; status === 409 && seconds < RETRY_FOR; seconds++) {
      status = await sleep(1000).then(retry);
    }
    report(name, `the retry gets ${status}; orders: ${await database.count('orders')}`);
  }
}
