// Runs on the code of a released commit, and may use only what that commit has.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/gates.js';
import { EFFECTS, GAP, ledgerKeysOf, SENT_IN_GAP } from '../shop/histories.js';
import { callProvider, SIGNED } from '../shop/payments.js';
import { requestsOf } from '../shop/requests.js';
import { CENTURY } from '../shop/sales.js';
import { answerOf, type Shop } from '../shop/shop.js';
import { MUTATIONS, PATTERNS, runJob } from '../shop/transports.js';

const selector = (operation: string, key: string) => ({ account: 'alice', operation, key });

async function pay(shop: Shop, status: number, ...payment: Parameters<Shop['pay']>) {
  const reply = await shop.pay(...payment);
  assert.equal(reply.status, status, reply.text);
  // Lets a window of one millisecond pass.
  await sleep(5);
}

async function fillRecords(shop: Shop) {
  const answers = {};
  for (const [name, request] of Object.entries(requestsOf(shop.edition.format))) {
    const reply = await shop.send(request);
    assert.equal(reply.status, request.status ?? 201, `${name}: ${reply.text}`);
    if (!request.late) answers[name] = answerOf(reply);
  }
  for (const [name, query] of Object.entries(MUTATIONS))
    answers[name] = await shop.mutate(name, query);
  for (const pattern of PATTERNS) answers[pattern] = await shop.sendMessage(pattern);

  await runJob(shop.app, 'result');
  await assert.rejects(runJob(shop.app, 'refused'), /Sold out/);
  await runJob(shop.app, 'erased');
  await shop.idempotency.eraseResponses('forgotten');
  if (shop.edition.format === 1) await runJob(shop.app, 'opaque');
  return answers;
}

async function fillHolds(shop: Shop) {
  for (const order of ['held', 'happened', 'dismissed']) {
    await pay(shop, 201, 'reviewed', { order });
    await pay(shop, 423, 'reviewed', { order });
  }
  for (const outcome of ['happened', 'dismissed'] as const) {
    await shop.ledger.resolve({ ...selector('reviewed', outcome), outcome, ...SIGNED });
  }
  await pay(shop, 423, 'reviewed', { order: 'in-gap' }, 'in-gap', SENT_IN_GAP);
  if (shop.edition.format < 2) return;
  await pay(shop, 423, 'reviewed', { order: 'never-ran' }, 'never-ran', SENT_IN_GAP);
  await shop.ledger.resolve({
    ...selector('reviewed', 'never-ran'),
    outcome: 'never_ran',
    ...SIGNED,
  });
}

async function fillIntents(shop: Shop) {
  const order = 'authorized';
  const issue = async (approved = {}) => {
    const decision = { ...selector('payments', order), ...SIGNED, expiresIn: CENTURY, ...approved };
    return (await shop.ledger.authorize(decision)).intent;
  };
  await pay(shop, 201, 'payments', { order });
  const spent = await issue();
  await pay(shop, 201, 'payments', { order }, 'under-intent', { 'idempotency-intent': spent });
  const open = await issue();
  const approved = await issue({ request: { body: { order, amount: 7 } } });
  if (shop.edition.format < 2) return { spent, open, approved };
  const revoked = await issue();
  await shop.ledger.revoke({ intent: revoked, ...SIGNED });
  return { spent, open, approved, revoked };
}

/** Presses a button of the console for a business id's only effect. */
async function decide(shop: Shop, order: string, fields: string) {
  const { id, version, local } = await shop.entry(order);
  const effects = shop.app.dataSource.getRepository('IdempotencyEffect');
  const effect = await effects.findOneByOrFail({ entryId: id });
  const seen = `version=${version}\nstates=${local},${effect.state}\neffect=${effect.id}`;
  const reply = await shop.console(order, `${fields}\n${seen}\nreason=Looked it up`);
  assert.equal(reply.status, 303, reply.text);
}

async function fillCalls(shop: Shop) {
  const call = (order: string, names: string[], ending) =>
    callProvider(shop.idempotency, { order, names, ending });
  await call('call-paid', ['a', 'b'], 'paid');
  await call('call-declined', ['a'], 'declined');
  const downstreamKeys = {
    'call-lost': await call('call-lost', ['a'], 'lost'),
    'calls-lost': await call('calls-lost', ['a', 'b'], 'lost'),
  };
  if (shop.edition.format >= 2) {
    await call('corrected', ['a'], 'lost');
    await decide(shop, 'corrected', 'action=fail');
    await decide(shop, 'corrected', 'action=correct\nstate=confirmed');
  }
  return downstreamKeys;
}

async function fillEffects(shop: Shop) {
  const { provider } = shop;
  const keyOf = async (order: string) => (await shop.find('payments', order)).effects![1].key!;
  const tried = (order: string, name = 'charge') =>
    until(() => provider.deliveries.some((it) => it.payload.order === order && it.name === name));
  const settle = (order: string) =>
    until(() => provider.outcomes.some(({ payload }) => payload.order === order));
  const givenUp = async (order: string) => {
    const id = await keyOf(order);
    const effects = shop.app.dataSource.getRepository('IdempotencyEffect');
    await until(async () => (await effects.findOneByOrFail({ id })).dueAt === null);
    return id;
  };

  provider.faulty = true;
  for (const order of ['confirmed', 'declined', 'waiting', 'settled']) {
    await pay(shop, 201, 'payments', EFFECTS[order]);
    await givenUp(order);
  }
  const found = { state: 'confirmed', reference: 'found-by-hand', ...SIGNED } as const;
  await shop.effects.settle(await keyOf('settled'), found);

  if (shop.edition.format >= 2) {
    for (const order of ['untold', 'followed', 'delayed', 'mistaken']) {
      await pay(shop, 201, 'payments', EFFECTS[order]);
    }
    await pay(shop, 201, 'cards', { ...EFFECTS.declined, order: 'card-declined' });
    await givenUp('untold');
    await givenUp('mistaken');
    await decide(shop, 'mistaken', 'action=fail');
    await tried('followed', 'ship');
    for (const order of ['confirmed', 'declined', 'settled', 'mistaken', 'card-declined']) {
      await settle(order);
    }
  }
  for (const order of ['lost', 'unsent']) {
    await pay(shop, 201, 'payments', EFFECTS[order]);
    await tried(order);
  }
}

/** Everything that needs a running worker. Gives what the callers were told. */
export async function fill(shop: Shop) {
  // First, since a gap voids the intents and puts the effects in doubt.
  await shop.ledger.declareGap({ ...GAP, ...SIGNED });
  const answers = await fillRecords(shop);
  await pay(shop, 201, 'payments', { order: 'paid' });
  await pay(shop, 201, 'rentals', { order: 'rented' });
  await pay(shop, 201, 'rentals', { order: 'released' });
  await shop.ledger.release(selector('rentals', 'released'));
  await fillHolds(shop);
  const intents = await fillIntents(shop);
  const downstreamKeys = await fillCalls(shop);
  await fillEffects(shop);
  return { answers, intents, downstreamKeys };
}

/** With no worker: adds effects that were never tried, and reads what the ledger now says. */
export async function finish(shop: Shop) {
  await pay(shop, 201, 'payments', EFFECTS.pending);
  if (shop.edition.format >= 2) {
    const job = { account: 'alice', operation: 'mails', key: 'no-ledger' };
    await shop.idempotency.run(job, () => shop.effects.enqueue('ship', { order: 'no-ledger' }));
  }

  const statuses = {};
  const decisions = {};
  for (const [operation, key, state] of ledgerKeysOf(shop.edition.format)) {
    statuses[key] = await shop.find(operation, key);
    assert.equal(statuses[key].state, state, key);
    if (key !== 'never-sent')
      decisions[key] = await shop.ledger.decisions(selector(operation, key));
  }
  return { statuses, decisions };
}
