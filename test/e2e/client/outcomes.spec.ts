import { OperationLedger } from 'nestjs-typeorm-idempotency';
import { Gate } from '../../support/index.js';
import { saved, throws, useBookings } from './bookings.js';
import { answer, delayReply, dropReply, dropRequest, straggler } from './network.js';

const { app, network, client, booking, booked, onRuns } = useBookings();
const withoutContract = { contract: undefined, window: '1h' };

describe('a refusal of the only send', () => {
  it.each([
    [401, 'unauthorized', ['authenticate', 'deliver']],
    [403, 'unauthorized', ['authenticate', 'deliver']],
    [404, 'refused', ['correct']],
  ])('has failed with a %i', async (status, reason, next) => {
    const api = client();
    network.onSends(answer(status));

    expect(await api.deliver(api.prepare(booking()))).toMatchObject({
      state: 'failed',
      reason,
      next,
    });
  });

  it('has failed, unsent, if the credentials do not open the contract', async () => {
    const api = client({ headers: undefined });

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', reason: 'unauthorized' });
    expect(network.sends).toEqual([]);
  });
});

describe('a refusal after a lost reply', () => {
  it('is uncertain with a 401, also in a later call', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    const uncertain = { state: 'uncertain', reason: 'unauthorized', response: { status: 401 } };
    network.onSends(dropReply, answer(401), answer(401));

    expect(await api.deliver(instruction)).toMatchObject(uncertain);
    expect(await api.deliver(instruction)).toMatchObject(uncertain);
    expect(await api.deliver(instruction)).toMatchObject({ reason: 'replayed' });
    expect(await booked()).toBe(1);
  });

  it('is uncertain if no credentials can be had', async () => {
    const cause = new Error('Signed out');
    const api = client({
      headers: () => (network.sends.length > 0 ? Promise.reject(cause) : { 'x-account': 'alice' }),
    });
    network.onSends(dropReply);

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'unauthorized', cause });
  });

  it('has failed if it is a replay', async () => {
    const api = client(withoutContract);
    onRuns(throws(409));
    network.onSends(dropReply);

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 409 } });
    expect(await booked()).toBe(0);
  });

  it.each([400, 403, 404])("does not hide a success behind a gateway's %i", async (status) => {
    const api = client();
    network.onSends(dropReply, answer(status));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'reconciled' });
    expect(outcome.response).toBeUndefined();
    expect(await booked()).toBe(1);
  });

  it.each([400, 403])('is uncertain with a %i while the lost send may arrive', async (status) => {
    const api = client();
    const late = straggler();
    network.onSends(late, answer(status));

    const outcome = await api.deliver(api.prepare(booking()));
    await late.arrive();

    expect(outcome).toMatchObject({ state: 'uncertain', status: { state: 'not_found' } });
    expect(await booked()).toBe(1);
  });

  it.each([
    ['by its status', {}, 2],
    ['by a replay, where there is no status', withoutContract, 3],
  ])('has failed once it is shown to be recorded, %s', async (_, options, sends) => {
    const api = client(options);
    const late = straggler();
    onRuns(throws(409));
    network.onSends(late);

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 409 } });
    expect(network.sends).toHaveLength(sends);
    expect(await late.arrive()).toMatchObject({ status: 409 });
    expect(await booked()).toBe(0);
  });

  it('is uncertain if neither a status nor a replay confirms it', async () => {
    const api = client(withoutContract);
    network.onSends(dropReply);
    network.onEvery('sends', answer(404));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'unconfirmed' });
    expect(network.sends).toHaveLength(3);
  });

  it('is uncertain while another call is still sending the instruction', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    const reply = new Gate();
    network.onSends(delayReply(reply), answer(401));

    const first = api.deliver(instruction);
    await reply.reached;
    expect(await api.deliver(instruction)).toMatchObject({ state: 'uncertain' });
    reply.open();
    expect(await first).toMatchObject({ state: 'succeeded' });
  });
});

describe('a refusal of a saved instruction', () => {
  it.each([401, 403, 404])('is uncertain with a %i', async (status) => {
    const api = client();
    network.onSends(answer(status));

    const outcome = await api.deliver(saved(api.prepare(booking())));

    expect(outcome).toMatchObject({ state: 'uncertain', response: { status } });
  });

  it('has failed if its content is invalid and it never ran', async () => {
    const api = client();

    const outcome = await api.deliver(saved(api.prepare({ ...booking(), body: {} })));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 400 } });
    expect(outcome.status).toMatchObject({ state: 'not_found' });
  });

  it('has succeeded if it ran before its content became invalid', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    await api.deliver(instruction);
    network.onSends(answer(400));

    expect(await api.deliver(saved(instruction))).toMatchObject({ state: 'succeeded' });
  });
});

describe('an operation that calls out in line', () => {
  it("is uncertain after the handler's own 4xx", async () => {
    const api = client();
    onRuns(throws(400));

    const outcome = await api.deliver(api.prepare(booking('external')));

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'unsettled' });
    expect(outcome.status).toMatchObject({ state: 'unknown' });
  });

  it('has failed if the status shows that the handler never called out', async () => {
    const api = client();

    const outcome = await api.deliver(api.prepare({ ...booking('external'), body: {} }));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 400 } });
  });

  it("is held when a retry comes outside the provider's window", async () => {
    const api = client();
    onRuns(throws(429));

    const outcome = await api.deliver(api.prepare(booking('external')));

    expect(outcome).toMatchObject({ state: 'held', response: { status: 423 } });
  });
});

it("takes the handler's own redirect for a success", async () => {
  const api = client();

  const outcome = await api.deliver(api.prepare(booking('redirects')));

  expect(outcome).toMatchObject({ state: 'succeeded', reason: 'executed' });
  expect(outcome.response.headers.get('location')).toBe('/ticket');
  expect(await booked()).toBe(1);
});

describe('a key that was spent', () => {
  const uncertain = { state: 'uncertain', reason: 'unsettled', next: ['check', 'escalate'] };

  it.each([500, 503, 408])(
    'is uncertain at a replayed %i, with or without a contract',
    async (status) => {
      const instruction = client().prepare(booking('no-transaction'));
      onRuns(throws(status));

      expect(await client().deliver(instruction)).toMatchObject({
        ...uncertain,
        response: { status },
      });
      expect(await client(withoutContract).deliver(instruction)).toMatchObject(uncertain);
      expect([network.sends.length, await booked()]).toEqual([3, 1]);
    },
  );

  it('is uncertain at `idempotency_interrupted`, and is not sent again', async () => {
    const api = client();
    const gate = new Gate();
    onRuns(() => gate.pass());
    const outcome = await api.deliver(api.prepare(booking('no-transaction')));
    gate.open();

    expect(outcome).toMatchObject({
      ...uncertain,
      response: { body: { code: 'idempotency_interrupted' } },
    });
    expect(network.sends).toHaveLength(1);
  });
});

describe('an answer that was too large to record', () => {
  it('has succeeded once, if it was lost', async () => {
    const api = client();
    const seat = 'x'.repeat(200);
    network.onSends(dropReply);
    const outcome = await api.deliver(api.prepare({ ...booking('small'), body: { seat } }));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'reconciled' });
    expect(await booked(seat)).toBe(1);
  });
});

it('checks an instruction without sending it', async () => {
  const api = client();
  const instruction = api.prepare(booking());
  network.onReads(dropRequest, answer(503));

  expect(await api.check(instruction)).toMatchObject({ state: 'uncertain', reason: 'not_found' });
  expect(network.sends).toEqual([]);
  await api.deliver(instruction);
  expect(await api.check(instruction)).toMatchObject({ state: 'succeeded' });
  expect(network.sends).toHaveLength(1);
});

it('does not forget a send that only the status has told of', async () => {
  const api = client();
  const instruction = api.prepare(booking());
  await api.deliver(saved(instruction));
  await api.check(instruction);
  network.onSends(answer(401));

  expect(await api.deliver(instruction)).toMatchObject({ state: 'uncertain' });
});

describe('a new operation', () => {
  it('corrects a failed one', async () => {
    const api = client();
    const { key, body } = booking('reject');
    onRuns(throws(409));
    const failed = await api.deliver(api.prepare(booking('reject')));

    const outcome = await api.deliver(api.prepareNew(failed, { key: `${key}-2`, body }));

    expect([failed.state, outcome.state]).toEqual(['failed', 'succeeded']);
    expect(await booked()).toBe(1);
  });

  it('has a second effect only with the intent that the server wants', async () => {
    const api = client();
    const { key, operation } = booking('reject');
    const first = await api.deliver(api.prepare(booking('reject')));

    const refused = await api.deliver(
      api.prepareNew(first, { key: `${key}-2`, acceptSecondEffect: true }),
    );
    expect(refused).toMatchObject({ state: 'failed', reason: 'operation_exists' });
    expect(refused.next).toContain('authorize');
    expect(await booked()).toBe(1);

    const { intent } = await app.nest
      .get(OperationLedger)
      .authorize({ account: 'alice', operation, key, by: 'support', reason: 'A second traveller' });
    network.onSends(dropReply);
    const second = await api.deliver(api.prepareNew(refused, { key: `${key}-3`, intent }));
    expect(second).toMatchObject({ state: 'succeeded', reason: 'replayed' });
    expect(await booked()).toBe(2);
  });
});
