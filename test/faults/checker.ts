import { type Delivery, type Inquiry, isFinal, outcomeOf } from './history.js';
import { BRIEF_WINDOW, type Instruction, isExternal } from './payments.js';
import type { Charge } from './provider.js';

/** A handler's effect. It names the delivery that made it. */
export interface PaymentRow {
  id: number;
  instruction: string;
  delivery: string;
  time: number;
}

export interface Stored {
  payments: PaymentRow[];
  wallets: { id: number; balance: number }[];
  /** The keys of which a person has decided that they must not run. */
  dismissed: string[];
}

/** All that is known of a run, beside its deliveries. */
export interface Evidence extends Stored {
  charges: Charge[];
  inquiries: Inquiry[];
}

export interface Violation {
  rule: string;
  detail: string;
}

interface Key {
  instruction: Instruction;
  deliveries: Delivery[];
  /** Those with a final answer that is not the ledger's. */
  answered: Delivery[];
  /** Those that the ledger would not run. */
  refused: Delivery[];
  rows: PaymentRow[];
  charges: Charge[];
  inquiries: Inquiry[];
  isDismissed: boolean;
  /** The other keys for its business id. */
  rivals: Key[];
  /** Its window is short, so it may act again each time that has passed. */
  brief: boolean;
}

/** Each of the ledger's refusals, and what gives a key reason to get it. */
const REFUSALS: Record<string, (key: Key) => boolean> = {
  idempotency_operation_exists: ({ instruction, rivals }) =>
    rivals.some(
      (rival) => rival.rows.length > 0 || (isExternal(instruction) && wasInterrupted(rival)),
    ),
  idempotency_operation_held: (key) =>
    key.instruction.route === 'external-once' && wasInterrupted(key),
  idempotency_key_expired: ({ isDismissed }) => isDismissed,
};

const wasInterrupted = ({ deliveries }: Key) =>
  deliveries.some(({ status = 500 }) => status >= 500);
const hasActed = ({ rows, charges }: Key) => rows.length + charges.length > 0;

/**
 * The released version reads a key's record before its entry, and takes a commit that lands between
 * the two for a record that has expired. It runs nothing then, and a later delivery replays.
 */
function isReleasedMisreading({ released, code, sent }: Delivery, { answered }: Key): boolean {
  const racedWithCommit = answered.length > 0 && answered.every(({ ended }) => sent <= ended);
  return Boolean(released) && code === 'idempotency_key_expired' && racedWithCommit;
}

const list = (deliveries: Delivery[]) =>
  deliveries.map((delivery) => `${delivery.id} ${outcomeOf(delivery)} ${delivery.body}`).join('; ');

/** Each rule gives what is wrong with a key, or nothing. */
const RULES: Record<string, (key: Key) => string | false | undefined> = {
  'one effect for each key': ({ rows, brief }) => {
    const times = rows.map(({ time }) => time).sort((a, b) => a - b);
    const window = brief ? BRIEF_WINDOW : Infinity;
    const early = times.findIndex((time, index) => time - times[index - 1] < window);
    return early > 0 && `acted again after ${times[early] - times[early - 1]} ms`;
  },

  'one answer for each key': ({ answered, brief }) => {
    const groups = groupBy(answered, ({ body }) => (brief ? body! : ''));
    for (const group of groups.values()) {
      const expected = group[0].instruction.declined ? 402 : 201;
      if (group.some(({ status, body }) => status !== expected || body !== group[0].body)) {
        return `was answered ${list(group)}`;
      }
      const originals = group.filter(({ replayed }) => !replayed);
      if (originals.length > 1) return `has several originals: ${list(originals)}`;
    }
    return undefined;
  },

  'every acknowledged write is present': ({ answered, rows }) => {
    const present = new Set(rows.map(({ id, delivery }) => JSON.stringify({ id, delivery })));
    const lost = answered.filter(({ status, body }) => status === 201 && !present.has(body!));
    return lost.length > 0 && `has no row for ${list(lost)}`;
  },

  'a reported failure leaves no write': ({ deliveries, rows }) => {
    const wrote = new Set(rows.map(({ delivery }) => delivery));
    const denied = deliveries.filter((delivery) => wrote.has(delivery.id) && !mayWrite(delivery));
    return denied.length > 0 && `has a row from ${list(denied)}`;
  },

  'an expired key is free': ({ answered, brief }) => {
    if (!brief) return undefined;
    for (const group of groupBy(answered, ({ body }) => body!).values()) {
      const expired = Math.min(...group.map(({ ended }) => ended)) + BRIEF_WINDOW;
      const late = group.filter(({ sent }) => sent > expired);
      if (late.length > 0) return `was replayed past its window: ${list(late)}`;
    }
    return undefined;
  },

  'one effect for each business id': (key) => {
    const rival = hasActed(key) && key.rivals.find(hasActed);
    return rival && `acted, and so did ${rival.instruction.key}`;
  },

  'one charge for each key': ({ instruction, rows, charges }) =>
    (charges.length > 1 ||
      (isExternal(instruction) && charges.length < Math.min(rows.length, 1))) &&
    `was charged ${charges.length} times`,

  "no commit over a person's decision": ({ isDismissed, rows }) =>
    isDismissed && rows.length > 0 && `was dismissed, and has a row from ${rows[0].delivery}`,

  "the ledger's refusals are true": (key) => {
    const wrong = key.refused
      .filter((delivery) => !isReleasedMisreading(delivery, key))
      .filter(({ code }) => key.rows.length > 0 || !REFUSALS[code!](key));
    return wrong.length > 0 && `has ${key.rows.length} rows, and was answered ${list(wrong)}`;
  },

  // A row's time is its handler's, so from then on the attempt was running or had committed.
  'a status is true': ({ inquiries, rows, charges }) => {
    const acted = Math.min(...[...rows, ...charges].map(({ time }) => time));
    const wrong = inquiries.find(({ state, sent }) => {
      if (state === 'not_found') return sent > acted;
      if (state === 'failed') return acted < Infinity;
      return state === 'completed' && rows.length === 0;
    });
    return wrong && `was ${wrong.state} at ${wrong.sent}, and acted at ${acted}`;
  },

  'no key is stuck': ({ deliveries }) =>
    !deliveries.some(isFinal) && `never got an answer; the last was ${list(deliveries.slice(-1))}`,
};

function keysOf(history: Delivery[], evidence: Evidence): Key[] {
  const rows = groupBy(evidence.payments, ({ instruction }) => instruction);
  const charges = groupBy(evidence.charges, ({ instruction }) => instruction);
  const inquiries = groupBy(evidence.inquiries, ({ key }) => key);
  const dismissed = new Set(evidence.dismissed);
  const isRefused = ({ code = '' }: Delivery) => code in REFUSALS;

  const keys = [...groupBy(history, ({ instruction }) => instruction.key)].map(
    ([name, deliveries]): Key => ({
      instruction: deliveries[0].instruction,
      deliveries,
      answered: deliveries.filter((delivery) => isFinal(delivery) && !isRefused(delivery)),
      refused: deliveries.filter(isRefused),
      rows: rows.get(name) ?? [],
      charges: charges.get(name) ?? [],
      inquiries: inquiries.get(name) ?? [],
      isDismissed: dismissed.has(name),
      rivals: [],
      brief: deliveries[0].instruction.route === 'brief',
    }),
  );
  for (const group of groupBy(
    keys,
    ({ instruction }) => instruction.order ?? instruction.key,
  ).values()) {
    for (const key of group) key.rivals = group.filter((other) => other !== key);
  }
  return keys;
}

/** Compares what the clients and staff saw with what the database and the provider hold. */
export function check(history: Delivery[], evidence: Evidence): Violation[] {
  const violations: Violation[] = [];
  const balances = new Map<number, number>();

  for (const key of keysOf(history, evidence)) {
    const { instruction, rows } = key;
    const { transfer, amount } = instruction;
    for (const [rule, judge] of Object.entries(RULES)) {
      const fault = judge(key);
      if (fault) violations.push({ rule, detail: `${instruction.key} ${fault}` });
    }
    if (transfer) {
      balances.set(transfer.from, (balances.get(transfer.from) ?? 0) - amount * rows.length);
      balances.set(transfer.to, (balances.get(transfer.to) ?? 0) + amount * rows.length);
    }
  }

  for (const { id, balance } of evidence.wallets) {
    const expected = balances.get(id) ?? 0;
    if (balance === expected) continue;
    const detail = `wallet ${id} holds ${balance}, but its payments add up to ${expected}`;
    violations.push({ rule: 'an attempt commits whole', detail });
  }
  return violations;
}

function mayWrite({ status, replayed, code }: Delivery): boolean {
  if (status === undefined || code === 'idempotency_outcome_unknown') return true;
  return status === 201 && !replayed;
}

export function groupBy<T>(members: T[], labelOf: (member: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const member of members) {
    const label = labelOf(member);
    if (!groups.has(label)) groups.set(label, []);
    groups.get(label)!.push(member);
  }
  return groups;
}
