import type { Bench } from '../bench.js';
import { report } from '../rounds.js';
import { ORDER } from '../shop.js';
import type { Subject } from '../subject.js';

const REQUESTS = 200;

/** Counted from PostgreSQL's own messages: one for each statement, and one for each round trip. */
export async function statements(bench: Bench): Promise<void> {
  const none = await bench.subject({ protection: 'none' });
  const ours = await bench.subject({ protection: 'ours' });
  const peer = await bench.subject({
    protection: 'peer',
    redis: await bench.redis(),
  });

  async function count(what: string, { app }: Subject, path: string, prefix = what): Promise<void> {
    await app.call('countMessages');
    for (let n = 0; n < REQUESTS; n++) {
      await app.post(path, { key: `${prefix.replaceAll(' ', '-')}-${n}`, json: ORDER });
    }
    const messages = (await app.call('messages')) as Record<string, number>;
    const each = (name: string) => (messages[name] / REQUESTS).toFixed(1);
    report(what, `${each('commandComplete')} statements in ${each('readyForQuery')} round trips`);
  }

  await count('unprotected', none, '/orders');
  await count('undecorated route', ours, '/undecorated');
  await count('new key', ours, '/orders');
  await count('replay', ours, '/orders', 'new key');
  await count('new key with a ledger', ours, '/ledger');
  await count('new key with the peer and without its Redis commands', peer, '/orders');
}
