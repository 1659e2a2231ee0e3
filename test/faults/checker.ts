import { type Delivery, type Inquiry, INTERRUPTED, isFinal, outcomeOf } from './history.js';
import {
  BRIEF_WINDOW,
  FREE_WITHIN,
  hasNoTransaction,
  type Instruction,
  isExternal,
  LEASE,
  spendsKey,
} from './payments.js';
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
  /** The keys whose handlers reached something that no rollback undoes. */
  begun: string[];
  /** When the database was killed. It may have lost its leases then. */
  databaseCrashes: number[];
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
  /** Those that were told that an earlier attempt had died. */
  interrupted: Delivery[];
  hasBegun: boolean;
  rows: PaymentRow[];
  charges: Charge[];
  inquiries: Inquiry[];
  isDismissed: boolean;
  databaseCrashes: number[];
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
 * Whether an attempt that went on to commit may have been without its lease during a request.
 * Nobody can tell such an attempt from a dead one.
 */
function mayHaveLapsed(key: Key, { sent, ended }: Pick<Delivery, 'sent' | 'ended'>): boolean {
  if (key.answered.some((delivery) => delivery.ended < sent)) return false;
  const writers = key.deliveries.filter(({ id }) => key.rows.some((row) => row.delivery === id));
  return writers.some(
    (writer) =>
      ended >= writer.sent + LEASE ||
      key.databaseCrashes.some((time) => writer.sent <= time && time <= ended),
  );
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
      const { instruction, status: first = 0 } = group[0];
      // A spent key keeps whatever answer it got.
      const isSpent = spendsKey(instruction) && first >= 500;
      const expected = isSpent ? first : instruction.declined ? 402 : 201;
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

  'a reported failure leaves no write': ({ instruction, deliveries, rows }) => {
    if (hasNoTransaction(instruction)) return undefined;
    const wrote = new Set(rows.map(({ delivery }) => delivery));
    const denied = deliveries.filter((delivery) => wrote.has(delivery.id) && !mayWrite(delivery));
    return denied.length > 0 && `has a row from ${list(denied)}`;
  },

  'an error undoes nothing without a transaction': ({ instruction, answered, rows }) => {
    const thrown = answered.filter(
      ({ status, code }) => status === 402 || code === 'handler_failed',
    );
    const isLost = hasNoTransaction(instruction) && thrown.length > 0 && rows.length === 0;
    return isLost && `has no row for ${list(thrown)}`;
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
    const wrong = key.refused.filter((delivery) => {
      if (delivery.code === 'idempotency_operation_held' && mayHaveLapsed(key, delivery))
        return false;
      return key.rows.length > 0 || !REFUSALS[delivery.code!](key);
    });
    return wrong.length > 0 && `has ${key.rows.length} rows, and was answered ${list(wrong)}`;
  },

  // A row's time is its handler's, so from then on the attempt was running or had committed.
  'a status is true': (key) => {
    const { instruction, inquiries, rows, charges } = key;
    const acted = Math.min(...[...rows, ...charges].map(({ time }) => time));
    const wrong = inquiries.find((inquiry) => {
      const { state, sent } = inquiry;
      // No rollback undoes a charge, so its entry must show whatever became of the lease.
      if (state === 'not_found' && charges.some(({ time }) => sent > time)) return true;
      if (state === 'not_found') return sent > acted && !mayHaveLapsed(key, inquiry);
      // The app's own refusal is `failed`, whatever a spent key's handler did before it.
      const isRefused = spendsKey(instruction) && key.answered.some(({ status }) => status === 402);
      if (state === 'failed') return acted < Infinity && !isRefused;
      return state === 'completed' && rows.length === 0;
    });
    return wrong && `was ${wrong.state} at ${wrong.sent}, and acted at ${acted}`;
  },

  'an interrupted key had begun': ({ interrupted, hasBegun }) =>
    interrupted.length > 0 &&
    !hasBegun &&
    `had done nothing, and was answered ${list(interrupted)}`,

  'an interrupted key had no answer': ({ interrupted, answered }) => {
    const wrong = interrupted.filter(({ sent }) => answered.some(({ ended }) => ended < sent));
    return wrong.length > 0 && `had its answer, and then got ${list(wrong)}`;
  },

  'a key is free soon after its attempt': ({ deliveries, rivals }) => {
    const all = [...deliveries, ...rivals.flatMap((rival) => rival.deliveries)];
    const holders = all.filter(({ status }) => status !== 409);
    const unexplained = deliveries.find(
      ({ status, sent, ended }) =>
        status === 409 &&
        !holders.some((holder) => holder.sent <= ended && sent <= holder.ended + FREE_WITHIN),
    );
    return unexplained && `was still taken for ${list([unexplained])}`;
  },

  'no key is stuck': ({ deliveries }) =>
    !deliveries.some(isFinal) && `never got an answer; the last was ${list(deliveries.slice(-1))}`,
};

function keysOf(history: Delivery[], evidence: Evidence): Key[] {
  const rows = groupBy(evidence.payments, ({ instruction }) => instruction);
  const charges = groupBy(evidence.charges, ({ instruction }) => instruction);
  const inquiries = groupBy(evidence.inquiries, ({ key }) => key);
  const dismissed = new Set(evidence.dismissed);
  const begun = new Set(evidence.begun);
  const isInterrupted = ({ code }: Delivery) => code === INTERRUPTED;
  const isRefused = ({ code = '' }: Delivery) => code in REFUSALS;

  const keys = [...groupBy(history, ({ instruction }) => instruction.key)].map(
    ([name, deliveries]): Key => ({
      instruction: deliveries[0].instruction,
      deliveries,
      answered: deliveries.filter(
        (delivery) => isFinal(delivery) && !isRefused(delivery) && !isInterrupted(delivery),
      ),
      refused: deliveries.filter(isRefused),
      interrupted: deliveries.filter(isInterrupted),
      hasBegun: begun.has(name),
      rows: rows.get(name) ?? [],
      charges: charges.get(name) ?? [],
      inquiries: inquiries.get(name) ?? [],
      isDismissed: dismissed.has(name),
      databaseCrashes: evidence.databaseCrashes,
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
