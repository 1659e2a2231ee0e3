import { check, type Evidence, type PaymentRow } from './checker.js';
import type { Delivery, Inquiry } from './history.js';
import { BRIEF_WINDOW, type Instruction } from './payments.js';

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

const NOTHING: Evidence = { payments: [], wallets: [], dismissed: [], charges: [], inquiries: [] };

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
    ['no key is stuck', [lost(1), lost(2, { status: 409 })], []],
    ['an attempt commits whole', [original(1, transfer)], [row(1)], [0, 5]],
  ])('finds a breach of "%s"', (rule, ...run) => {
    expect(rulesBroken(...run)).toEqual([rule]);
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
    inquiries: [{ key: 'k', state, sent }],
  });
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
    ['a status is true', [original(1, ledger)], { ...paid, ...asked('failed', 6) }],
    ['a status is true', [lost(1, once), refusal('operation_held', once)], asked('completed', 6)],
  ])('finds a breach of "%s"', (rule, ...run) => {
    expect(broken(...run)).toEqual([rule]);
  });

  it.each([
    [true, 1, []],
    [true, 2, ["the ledger's refusals are true"]],
    [false, 1, ["the ledger's refusals are true"]],
  ])('excuses only a released process that races a commit (%s, at %i)', (released, sent, rules) => {
    const expired = refusal('key_expired', { ...ledger, released, sent });

    expect(broken([original(1, ledger), expired], paid)).toEqual(rules);
  });

  it('finds both keys that acted on one business id', () => {
    const payments = [row(1), { ...row(2), instruction: 'k2' }];

    expect(broken([original(1, ledger), original(2, rival)], { payments })).toEqual(
      Array(2).fill('one effect for each business id'),
    );
  });
});
