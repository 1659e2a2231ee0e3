import type { ServerName } from '../../support/servers/database-servers.js';
import type { Bench } from '../bench.js';
import { fillLedger, orderAt } from '../large-ledger.js';
import { report, spread } from '../rounds.js';
import { settings } from '../settings.js';

/** How long the console's pages take on a large ledger, of which a tenth is waiting. */
export async function consolePages(bench: Bench, name: ServerName): Promise<void> {
  const { entries } = settings;
  const database = await bench.database(name);
  const started = performance.now();
  await fillLedger(database, entries);
  report(`filling in ${entries} entries`, `${((performance.now() - started) / 1000).toFixed(0)} s`);
  const { app } = await bench.subject({ protection: 'ours' }, database);

  const n = entries - 1233;
  const { account, firstName, lastName } = orderAt(n, entries);
  const order = `Order ${n}, ${firstName} ${lastName}`;
  const search = (q: string) => `?${new URLSearchParams({ q })}`;
  const pages: Record<string, [query: string, expected: string]> = {
    'the first page': ['', `<b>${entries / 10}</b> Waiting to be sent`],
    "a customer's orders": [`?account=${account}`, order],
    'a search for a number': [search(`order #0${n}`), order],
    'a search for a receipt': [search(`CH ${n}`), order],
    'a search for a name and a number': [search(`${firstName} ${n}`), order],
    'a search for a full name': [search(`${firstName} ${lastName}`), order],
    'a search for a name and a word of every title': [search(`order ${lastName}`), lastName],
    'a search for the start of a name': [search(lastName.slice(0, 3)), 'There may be more'],
    'a search for a word of every title': [search('order'), 'Order 1, '],
    'a search for 16 words that match nothing': [
      search([...'abcdefghijklmnop'].map((letter) => `zz${letter}`).join(' ')),
      'Nothing matches',
    ],
  };

  for (const [what, [query, expected]] of Object.entries(pages)) {
    const times: number[] = [];
    for (let round = 0; round <= settings.rounds; round++) {
      const asked = performance.now();
      const { text } = await app.get(`/console${query}`);
      times.push(performance.now() - asked);
      if (!text.includes(expected)) throw new Error(`/console${query} lacks "${expected}".`);
    }
    const [first, ...later] = times;
    report(what, `${spread(later, 0)} ms; ${first.toFixed(0)} ms the first time`);
  }
}
