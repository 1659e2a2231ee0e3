import type { Bench } from '../bench.js';
import { addRecords } from '../records.js';
import { interleave, ratios, report, spread } from '../rounds.js';
import { settings } from '../settings.js';
import { drive, driveUntil, type Subject } from '../subject.js';

const NOW = '(extract(epoch FROM now()) * 1000)::bigint';

/** The same 64-bit tag as the ledger's, of the JSON array in `json`. */
const tag = (json: string) =>
  `('x' || left(encode(sha256(convert_to(${json}, 'UTF8')), 'hex'), 16))::bit(64)::bigint`;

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
  const times = await interleave({ few: lookUp(few, 100_000), many: lookUp(many, 1_000_000) });
  report(
    'time of a lookup among a million entries, against 100,000',
    spread(ratios(times.many, times.few)),
  );
}

/** The app that takes the traffic also sweeps, during one half of each round. */
export async function sweeper(bench: Bench): Promise<void> {
  const ours = await bench.subject({ protection: 'ours' });
  await addRecords(ours, 1_000_000);
  const traffic = async () => (await drive(ours, '/orders', { seconds: settings.seconds })).rate;
  // Enough to outlast the traffic.
  const backlog = 20_000 * settings.seconds;

  const swept: number[] = [];
  const rates = await interleave({
    alone: traffic,
    async sweeping() {
      await addRecords(ours, backlog, `${NOW} - 1000`);
      const started = performance.now();
      const [rate] = await Promise.all([traffic(), ours.app.call('sweep')]);
      swept.push(backlog / ((performance.now() - started) / 1000));
      return rate;
    },
  });
  report('traffic while the sweeper clears a backlog', spread(ratios(rates.sweeping, rates.alone)));
  report('records swept, per second', spread(swept, 0));
}
