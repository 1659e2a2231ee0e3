import type { Bench } from '../bench.js';
import { report } from '../rounds.js';
import { drive, driveUntil, replaysOf, type Subject } from '../subject.js';

const inMebibytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export async function heapOf({ app }: Subject): Promise<string> {
  return inMebibytes((await app.call('heap')) as number);
}

export async function memoryOf(subject: Subject): Promise<string> {
  const peak = inMebibytes((await subject.app.call('peakMemory')) as number);
  return `${await heapOf(subject)} of heap after a collection, ${peak} resident at most`;
}

/** The heap after a collection, over a quarter of a million new keys and then replays. */
export async function heap(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours' });
  let sent = 0;
  for (const total of [10_000, 100_000, 250_000]) {
    sent += await driveUntil(ours, '/orders', total - sent);
    report(`heap after ${sent} new keys`, await heapOf(ours));
  }
  const replays = await replaysOf(ours, '/orders');
  while (sent < 1_000_000)
    sent += (await drive(ours, '/orders', { seconds: 10, ...replays })).requests;
  report(`heap after ${sent} requests in all`, await heapOf(ours));
}
