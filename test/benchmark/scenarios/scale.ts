import type { Bench } from '../bench.js';
import { interleave, median, ratios, report, SECONDS, spread } from '../rounds.js';
import { drive, driveUntil, ORDER, type Subject } from '../subject.js';
import { rateOf } from './throughput.js';

const NOW = '(extract(epoch FROM now()) * 1000)::bigint';

/** The same 64-bit tag as the ledger's, of the JSON array in `json`. */
const tag = (json: string) =>
  `('x' || left(encode(sha256(convert_to(${json}, 'UTF8')), 'hex'), 16))::bit(64)::bigint`;

/** Copies a real record under other ids, since a million requests would take a quarter of an hour. */
async function addRecords(
  { app, database }: Subject,
  count: number,
  expiresAt: string,
): Promise<void> {
  await app.post('/orders', { key: 'model', json: ORDER });
  await database.query(`INSERT INTO idempotency_record (id, "accountTag", fingerprint, state, status, response, "expiresAt")
    SELECT md5(random()::text || n), "accountTag", fingerprint, state, status, response, ${expiresAt}
    FROM (SELECT * FROM idempotency_record LIMIT 1) model, generate_series(1, ${count}) n`);
  await database.query('VACUUM ANALYZE');
  await database.query('CHECKPOINT');
}

/** Each has a confirmed charge, and one in a thousand waits for a person. */
async function addEntries({ database }: Subject, count: number): Promise<void> {
  await database.query(`INSERT INTO idempotency_entry (id, "accountTag", "keyTag", "businessTag", "businessScope", permit,
      "acceptedAt", retention, "attentionSince", version, account, operation, "businessId", commitment, local, state, hold)
    SELECT md5(n::text), ${tag(`'["alice"]'`)}, ${tag(`n::text`)}, ${tag(`'["cart-' || n || '"]'`)},
      ${tag(`'["alice","orders.place","cart-' || n || '"]'`)}, 0, ${NOW} - n, 0, CASE WHEN n % 1000 = 0 THEN ${NOW} - n END, 0,
      'alice', 'orders.place', 'cart-' || n, '1::' || md5(n::text), 'committed', 'completed', CASE WHEN n % 1000 = 0 THEN 'open' END
    FROM generate_series(1, ${count}) n`);
  await database.query(`INSERT INTO idempotency_effect (id, "entryId", position, mode, name, authority, state, reference,
      "referenceTag", tries, "createdAt")
    SELECT md5('effect' || n), md5(n::text), 0, 'outbox', 'charge', 'payments', 'confirmed', 'ch_' || n,
      ${tag(`'["ch_' || n || '"]'`)}, 1, ${NOW} - n
    FROM generate_series(1, ${count}) n`);
  await database.query('VACUUM ANALYZE');
}

/** The median time of a page of the console, which must show `expected`. */
function timeOf({ app }: Subject, query: string, expected = 'cart-') {
  return async () => {
    const times = [];
    for (let n = 0; n < 50; n++) {
      const started = performance.now();
      const { text } = await app.get(`/console${query}`);
      times.push(performance.now() - started);
      if (!text.includes(expected)) throw new Error(`/console${query} lacks "${expected}".`);
    }
    return median(times);
  };
}

/** Bytes for each row, with its indexes, of tables that real requests have filled. */
export async function size(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours' });
  await driveUntil(ours, '/ledger', 100_000);
  const perRow = async (table: string, less = '0') => {
    const [{ bytes }] = await ours.database.query(
      `SELECT (pg_total_relation_size('${table}') - sum(${less})) / count(*) AS bytes FROM ${table}`,
    );
    return `${Math.round(bytes)} bytes`;
  };
  report(
    'a record, beside its response body',
    await perRow('idempotency_record', `length(response->>'text')`),
  );
  report('an entry', await perRow('idempotency_entry'));
}

export async function records(bench: Bench): Promise<void> {
  const few = await bench.subject({ protection: 'ours' });
  const many = await bench.subject({ protection: 'ours' });
  await addRecords(few, 100_000, `${NOW} + 86400000 + n`);
  await addRecords(many, 1_000_000, `${NOW} + 86400000 + n`);
  const rates = await interleave({ few: rateOf(few, '/orders'), many: rateOf(many, '/orders') });
  report('new key with a million records, against 100,000', spread(ratios(rates.many, rates.few)));
}

export async function entries(bench: Bench): Promise<void> {
  const few = await bench.subject({ protection: 'ours' });
  const many = await bench.subject({ protection: 'ours' });
  await addEntries(few, 100_000);
  await addEntries(many, 1_000_000);

  const lookUp =
    ({ app }: Subject, among: number) =>
    () => {
      const settled = () => `cart-${Math.floor((Math.random() * among) / 2) * 2 + 1}`;
      return app.call('lookUp', Array.from({ length: 1000 }, settled)) as Promise<number>;
    };
  const cases = {
    'a lookup': [lookUp(few, 100_000), lookUp(many, 1_000_000)],
    "the console's list": [timeOf(few, ''), timeOf(many, '')],
    "the console's search by account": [
      timeOf(few, '?account=alice'),
      timeOf(many, '?account=alice'),
    ],
  };
  for (const [what, [amongFew, amongMany]] of Object.entries(cases)) {
    const times = await interleave({ amongFew, amongMany });
    report(
      `time of ${what} among a million entries, against 100,000`,
      spread(ratios(times.amongMany, times.amongFew)),
    );
  }

  const fewest = await bench.subject({ protection: 'ours' });
  await addEntries(fewest, 10_000);
  const searches = {
    'Order #CART-77': '>cart-77<',
    'Alice cart-77': '>cart-77<',
    CH_77: '>cart-77<',
    Alice: '>cart-1<',
    'no such thing': 'Nothing matches',
  };
  for (const [q, expected] of Object.entries(searches)) {
    const query = `?${new URLSearchParams({ q })}`;
    const times = await interleave({
      amongFew: timeOf(fewest, query, expected),
      amongMany: timeOf(many, query, expected),
    });
    report(
      `time of a search for "${q}" among a million entries, against 10,000`,
      spread(ratios(times.amongMany, times.amongFew)),
    );
  }
}

/** The app that takes the traffic also sweeps, during one half of each round. */
export async function sweeper(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours' });
  await addRecords(ours, 1_000_000, `${NOW} - n`);
  const backlog = () => ours.database.count('idempotency_record', `"expiresAt" < ${NOW}`);

  const swept: number[] = [];
  const rates = await interleave({
    alone: rateOf(ours, '/orders'),
    async sweeping() {
      const before = await backlog();
      await ours.app.call('startSweeping');
      const { rate } = await drive(ours, '/orders', { seconds: SECONDS });
      await ours.app.call('stopSweeping');
      swept.push((before - (await backlog())) / SECONDS);
      return rate;
    },
  });
  report('traffic while the sweeper clears a backlog', spread(ratios(rates.sweeping, rates.alone)));
  report('traffic meanwhile, per second', spread(rates.sweeping, 0));
  report('records swept meanwhile, per second', spread(swept, 0));
}
