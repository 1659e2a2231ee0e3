import type { DatabaseName } from '../../support/targets.js';
import type { Bench } from '../bench.js';
import { interleave, ratios, report, SECONDS, spread } from '../rounds.js';
import { drive, type Load, replaysOf, type Subject, warmUp } from '../subject.js';

export function rateOf(subject: Subject, path: string, load?: Partial<Load>) {
  return async () => (await drive(subject, path, { seconds: SECONDS, ...load })).rate;
}

export function reportRates(rates: Record<string, number[]>): void {
  for (const [name, values] of Object.entries(rates))
    report(`${name}, per second`, spread(values, 0));
}

/** What protection costs on one database. */
export async function overhead(bench: Bench, name: DatabaseName): Promise<void> {
  const none = await bench.subject({ protection: 'none' }, await bench.database(name));
  const ours = await bench.subject({ protection: 'ours' }, await bench.database(name));
  for (const subject of [none, ours]) await warmUp(subject);
  const rates = await interleave({
    unprotected: rateOf(none, '/orders'),
    'new key': rateOf(ours, '/orders'),
    'new key with a ledger': rateOf(ours, '/ledger'),
    'undecorated route': rateOf(ours, '/undecorated'),
    replay: rateOf(ours, '/orders', await replaysOf(ours, '/orders')),
  });
  reportRates(rates);
  for (const what of ['new key', 'replay', 'undecorated route'] as const) {
    report(`${what}, against no protection`, spread(ratios(rates[what], rates.unprotected)));
  }
  report(
    'new key with a ledger, against none',
    spread(ratios(rates['new key with a ledger'], rates['new key'])),
  );
}
