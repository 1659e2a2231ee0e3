import { check, type Evidence, type PaymentRow } from './checker.js';
import type { Delivery, Inquiry } from './history.js';
import { BRIEF_WINDOW, FREE_WITHIN, type Instruction, LEASE } from './payments.js';

const plain: Instruction = { key: 'k', route: 'default', amount: 5 };
const brief = { instruction: { ...plain, route: 'brief' } };
const transfer = { instruction: { ...plain, transfer: { reads: 0, from: 0, to: 1 } } };

const row = (id: number, time = 0): PaymentRow => ({
  id,
  instruction: 'k',
  delivery: `d${id}`,
  time,
});
const lost = (id: number, fields?: Partial<Delivery>): Delivery => ({
  id: `d${id}`,
  instruction: plain,
  sent: 0,
  ended: 1,
  ...fields,
});
const original = (id: number, fields?: Partial<Delivery>) =>
  lost(id, { status: 201, body: JSON.stringify({ id, delivery: `d${id}` }), ...fields });
const replay = (of: number, fields?: Partial<Delivery>) =>
  original(of, { id: 'retry', replayed: true, ...fields });

const at = (sent: number) => ({ sent, ended: sent + 1 });
const busy = (sent: number) => lost(8, { status: 409, ...at(sent) });

const NOTHING: Evidence = {
  payments: [],
  wallets: [],
  dismissed: [],
  charges: [],
  inquiries: [],
  databaseCrashes: [],
  begun: [],
};

function rulesBroken(history: Delivery[], payments: PaymentRow[], balances: number[] = []) {
  const wallets = balances.map((balance, id) => ({ id, balance }));
  return check(history, { ...NOTHING, payments, wallets }).map(({ rule }) => rule);
}

describe('the checker', () => {
  const unknown = { status: 500, code: 'idempotency_outcome_unknown' };

  it.each<[string, Delivery[], PaymentRow[], number[]?]>([
    ['a lost answer and its replay', [lost(1), replay(1)], [row(1)]],
    ['an unknown commit that happened', [lost(1, unknown), replay(1)], [row(1)]],
    ['an unknown commit that did not', [lost(1, unknown), original(2)], [row(2)]],
    ['reuse past the window', [original(1, brief), original(2)], [row(1), row(2, BRIEF_WINDOW)]],
    ['a 409 while a lease runs out', [lost(1), busy(LEASE), original(2, at(LEASE + 2))], [row(2)]],
    ['a whole transfer', [original(1, transfer)], [row(1)], [-5, 5]],
  ])('accepts %s', (_, ...run) => {
    expect(rulesBroken(...run)).toEqual([]);
  });

  it.each<[string, Delivery[], PaymentRow[], number[]?]>([
    ['one effect for each key', [lost(1), original(2)], [row(1), row(2, 1e9)]],
    ['one effect for each key', [original(1, brief), original(2)], [row(1), row(2, 1)]],
    ['one answer for each key', [original(1), original(1)], [row(1)]],
    ['one answer for each key', [original(1), replay(1, { status: 422 })], [row(1)]],
    ['every acknowledged write is present', [original(1)], []],
    ['a reported failure leaves no write', [lost(1, { status: 503 }), replay(1)], [row(1)]],
    [
      'an expired key is free',
      [original(1, brief), replay(1, { sent: 1000, ended: 1001 })],
      [row(1)],
    ],
    [
      'a key is free soon after its attempt',
      [lost(1), busy(FREE_WITHIN + 2), original(2, at(2 * FREE_WITHIN))],
      [row(2)],
    ],
    ['no key is stuck', [lost(1), lost(2, { status: 409 })], []],
    ['an attempt commits whole', [original(1, transfer)], [row(1)], [0, 5]],
  ])('finds a breach of "%s"', (rule, ...run) => {
    expect(rulesBroken(...run)).toEqual([rule]);
  });
});

describe('the checker, on keys that are spent', () => {
  const bare = { instruction: { ...plain, route: 'every-route' } };
  const calling = { instruction: { ...plain, calls: true } };
  const interrupted = (sent: number, fields = bare) =>
    lost(9, { status: 500, code: 'idempotency_interrupted', ...at(sent), ...fields });
  const failure = (id: number, fields: Partial<Delivery>) =>
    lost(id, { status: 500, body: '{"code":"handler_failed"}', ...fields });
  const charge = { instruction: 'k', time: 0 };
  const wrote = { begun: ['k'], payments: [row(1)] };
  const broken = (history: Delivery[], evidence: Partial<Evidence>) =>
    check(history, { ...NOTHING, ...evidence }).map(({ rule }) => rule);

  it.each<[string, Delivery[], Partial<Evidence>]>([
    ['a death after the write', [lost(1, bare), interrupted(5)], wrote],
    ['a death between the mark and the write', [lost(1, bare), interrupted(5)], { begun: ['k'] }],
    [
      'a death after the call',
      [lost(1, calling), interrupted(5, calling)],
      { begun: ['k'], charges: [charge] },
    ],
    [
      'a replayed error beside its write',
      [failure(1, bare), failure(2, { ...bare, replayed: true })],
      wrote,
    ],
  ])('accepts %s', (_, ...run) => {
    expect(broken(...run)).toEqual([]);
  });

  it.each<[string, Delivery[], Partial<Evidence>]>([
    ['an interrupted key had begun', [lost(1, bare), interrupted(5)], {}],
    ['an interrupted key had no answer', [original(1, bare), interrupted(5)], wrote],
    [
      'one effect for each key',
      [failure(1, bare), original(2, bare)],
      { begun: ['k'], payments: [row(1), row(2)] },
    ],
    [
      'one charge for each key',
      [failure(1, calling), original(2, calling)],
      { payments: [row(2)], charges: [charge, charge] },
    ],
    ['one answer for each key', [failure(1, {}), failure(2, { replayed: true })], {}],
    [
      'an error undoes nothing without a transaction',
      [failure(1, { ...bare, replayed: true, code: 'handler_failed' })],
      { begun: ['k'] },
    ],
    [
      'a status is true',
      [failure(1, bare), failure(2, { ...bare, replayed: true })],
      { ...wrote, inquiries: [{ key: 'k', state: 'failed', ...at(5) }] },
    ],
  ])('finds a breach of "%s"', (rule, ...run) => {
    expect(broken(...run)).toEqual([rule]);
  });
});

describe('the checker, on routes with a ledger', () => {
  const on = (route: string, key = 'k') => ({ instruction: { ...plain, route, key, order: 'o' } });
  const refusal = (code: string, fields: Partial<Delivery>) =>
    lost(9, {
      status: code === 'operation_held' ? 423 : 422,
      code: `idempotency_${code}`,
      ...fields,
    });
  const [ledger, rival, once] = [on('ledger'), on('ledger', 'k2'), on('external-once')];
  const charge = { instruction: 'k', time: 5 };
  const paid = { payments: [row(1, 5)] };
  const asked = (state: Inquiry['state'], sent: number) => ({
    inquiries: [{ key: 'k', state, sent, ended: sent + 1 }],
  });
  /** An attempt that stood still for longer than its lease, and then committed. */
  const slow = (fields: Partial<Delivery>) => original(1, { ...fields, ended: 2 * LEASE });
  const broken = (history: Delivery[], evidence: Partial<Evidence>) =>
    check(history, { ...NOTHING, ...evidence }).map(({ rule }) => rule);

  it.each<[string, Delivery[], Partial<Evidence>]>([
    [
      'a second key that is refused',
      [original(1, ledger), refusal('operation_exists', rival)],
      paid,
    ],
    [
      'a lost call that is held',
      [lost(1, once), refusal('operation_held', once)],
      { charges: [charge] },
    ],
    [
      'a lost call that is dismissed',
      [lost(1, once), refusal('key_expired', once)],
      { dismissed: ['k'] },
    ],
    [
      'not_found before the handler ran',
      [original(1, ledger)],
      { ...paid, ...asked('not_found', 4) },
    ],
    [
      'not_found once the lease may have run out',
      [slow(ledger)],
      { ...paid, ...asked('not_found', LEASE) },
    ],
    [
      'not_found once the database has crashed',
      [slow(ledger)],
      { ...paid, ...asked('not_found', 9), databaseCrashes: [7] },
    ],
    [
      'a hold that the attempt outlives',
      [slow(once), refusal('operation_held', { ...once, ...at(LEASE) })],
      { ...paid, charges: [charge] },
    ],
  ])('accepts %s', (_, ...run) => {
    expect(broken(...run)).toEqual([]);
  });

  it.each<[string, Delivery[], Partial<Evidence>]>([
    ['one charge for each key', [original(1, once)], { ...paid, charges: [charge, charge] }],
    ['one charge for each key', [original(1, once)], paid],
    [
      "no commit over a person's decision",
      [original(1, once)],
      { ...paid, charges: [charge], dismissed: ['k'] },
    ],
    ["the ledger's refusals are true", [refusal('operation_exists', ledger)], {}],
    ["the ledger's refusals are true", [refusal('operation_held', once)], {}],
    ["the ledger's refusals are true", [lost(1, ledger), refusal('key_expired', ledger)], {}],
    [
      "the ledger's refusals are true",
      [lost(1, once), refusal('operation_held', once)],
      { ...paid, charges: [charge] },
    ],
    ['a status is true', [original(1, ledger)], { ...paid, ...asked('not_found', 6) }],
    ['a status is true', [slow(ledger)], { ...paid, ...asked('not_found', LEASE - 2) }],
    ['a status is true', [slow(ledger)], { ...paid, ...asked('not_found', 3 * LEASE) }],
    [
      'a status is true',
      [slow(once)],
      { ...paid, charges: [charge], ...asked('not_found', LEASE) },
    ],
    ['a status is true', [original(1, ledger)], { ...paid, ...asked('failed', 6) }],
    ['a status is true', [lost(1, once), refusal('operation_held', once)], asked('completed', 6)],
  ])('finds a breach of "%s"', (rule, ...run) => {
    expect(broken(...run)).toEqual([rule]);
  });

  it('finds both keys that acted on one business id', () => {
    const payments = [row(1), { ...row(2), instruction: 'k2' }];

    expect(broken([original(1, ledger), original(2, rival)], { payments })).toEqual(
      Array(2).fill('one effect for each business id'),
    );
  });
});
