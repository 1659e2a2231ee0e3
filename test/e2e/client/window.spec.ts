import { setTimeout as sleep } from 'node:timers/promises';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { Gate } from '../../support/index.js';
import { BRIEF, HOUR, saved, throws, useBookings } from './bookings.js';
import { answer, dropReply, dropRequest, pass } from './network.js';

const { app, network, client, booking, booked, onRuns } = useBookings();
const expire = ({ operation, key }) => expireKey(app.nest, { account: 'alice', operation, key });
const pastWindow = { state: 'uncertain', reason: 'past_window', next: ['check', 'escalate'] };

afterEach(() => jest.restoreAllMocks());

describe('the window', () => {
  it.each([
    ['the contract', {}],
    ['the contract, over the option', { window: '24h' }],
    ['the option', { contract: undefined, window: '1h' }],
    ['the option, if no contract is published', { contract: '/missing/contract', window: '1h' }],
  ])('comes from %s, less a tenth', async (_, options) => {
    const api = client(options);
    const instruction = api.prepare(booking());

    expect(await api.deliver(saved(instruction, 0.91 * HOUR))).toMatchObject(pastWindow);
    expect(network.sends).toEqual([]);
    expect(await api.deliver(saved(instruction, 0.89 * HOUR))).toMatchObject({
      state: 'succeeded',
    });
  });

  it('is checked before a resend, after the credentials have come', async () => {
    const api = client({
      contract: undefined,
      window: '1h',
      async headers() {
        await sleep(0);
        if (network.sends.length > 0) jest.spyOn(Date, 'now').mockReturnValue(Date.now() + HOUR);
        return { 'x-account': 'alice' };
      },
    });
    network.onSends(dropReply);

    expect(await api.deliver(api.prepare(booking()))).toMatchObject(pastWindow);
    expect(network.sends).toHaveLength(1);
  });

  it('is read once for many deliveries', async () => {
    const api = client();

    await api.deliver(api.prepare(booking()));
    await api.deliver(api.prepare(booking('hold')));

    expect(network.reads).toHaveLength(1);
  });

  it('is waited for while the contract cannot be reached', async () => {
    const api = client({ window: '24h' });
    network.onEvery('reads', dropRequest);

    const outcome = await api.deliver(api.prepare(booking()), { deadline: 300 });

    expect(outcome).toMatchObject({ state: 'failed', reason: 'deadline' });
    expect(network.sends).toEqual([]);
  });
});

describe('with no contract and no window', () => {
  const options = { contract: undefined };
  const noWindow = { state: 'uncertain', reason: 'no_window', next: ['escalate'] };

  it('a new instruction is sent once, and never again', async () => {
    const api = client(options);
    const instruction = api.prepare(booking());
    network.onSends(dropReply);

    expect(await api.deliver(instruction)).toMatchObject(noWindow);
    expect(await api.deliver(instruction)).toMatchObject(noWindow);
    expect(network.sends).toHaveLength(1);
    expect(await booked()).toBe(1);
  });

  it('a saved instruction is not sent', async () => {
    const api = client(options);
    const instruction = saved(api.prepare(booking()));

    expect(await api.deliver(instruction)).toMatchObject(noWindow);
    expect(network.sends).toEqual([]);
  });
});

describe('past the window', () => {
  it('a key that a server without a ledger has forgotten is not sent again', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    await api.deliver(instruction);
    await expire(instruction);

    expect(await api.deliver(saved(instruction, 2 * HOUR))).toMatchObject(pastWindow);
    expect(await booked()).toBe(1);
  });

  it.each([
    ['succeeded', () => undefined, 1],
    ['failed', throws(409), 0],
  ])('the status shows that an instruction has %s', async (state, step, rows) => {
    const api = client();
    const instruction = api.prepare(booking('reject'));
    onRuns(step);
    await api.deliver(instruction);

    expect(await api.deliver(saved(instruction, 2 * HOUR))).toMatchObject({ state });
    expect(network.sends).toHaveLength(1);
    expect(await booked()).toBe(rows);
  });

  it('the status is asked before each send of an instruction that never ran', async () => {
    const api = client();
    const instruction = saved(api.prepare(booking('brief')));
    await sleep(BRIEF);
    network.onSends(dropRequest, dropReply);

    expect(await api.deliver(instruction)).toMatchObject({ reason: 'reconciled' });
    expect(network.sends).toHaveLength(2);
    expect(network.reads.filter(({ url }) => url.endsWith(instruction.key))).toHaveLength(3);
    expect(await booked()).toBe(1);
  });

  it('an instruction is sent from recognizedSince on, to the millisecond', async () => {
    const api = client();
    const { instruction, status } = await api.check(api.prepare(booking('brief')));
    const atTheEdge = { ...instruction, preparedAt: status.recognizedSince };
    await sleep(BRIEF);

    expect(await api.deliver(saved(atTheEdge, 1))).toMatchObject(pastWindow);
    expect(network.sends).toEqual([]);
    expect(await api.deliver(atTheEdge)).toMatchObject({ state: 'succeeded' });
    expect(await booked()).toBe(1);
  });

  it('an attempt in progress is waited for', async () => {
    const api = client();
    const instruction = api.prepare(booking('reject'));
    const handler = new Gate();
    onRuns(() => handler.pass());
    const first = api.deliver(instruction);
    await handler.reached;
    network.onReads((forward) => forward().finally(() => handler.open()));

    expect(await api.deliver(saved(instruction, 2 * HOUR))).toMatchObject({ state: 'succeeded' });
    expect(await first).toMatchObject({ state: 'succeeded' });
    expect(network.sends).toHaveLength(1);
  });

  it.each([
    ['is missing', answer(404), 'past_window'],
    ['is a web page', answer(200, { 'content-type': 'text/html' }, '<p>Hello'), 'past_window'],
    ['refuses the credentials', answer(401), 'unauthorized'],
    ['is down', answer(503, { 'retry-after': '3600' }), 'deadline'],
    [
      'vouches for nothing',
      answer(200, { 'content-type': 'application/json' }, '{"state":"not_found"}'),
      'past_window',
    ],
  ])('nothing is sent if the status %s', async (_, fault, reason) => {
    const api = client();
    const instruction = api.prepare(booking('brief'));
    await sleep(BRIEF);
    network.onReads(pass, fault);

    expect(await api.deliver(instruction)).toMatchObject({ state: 'uncertain', reason });
    expect(network.sends).toEqual([]);
  });
});

describe("a server's answer to a key that expired early", () => {
  it.each([
    ['reject', () => undefined, { state: 'succeeded', reason: 'reconciled' }, 1],
    ['reject', throws(409), { state: 'failed' }, 0],
    ['hold', () => undefined, { state: 'held', next: ['check', 'escalate', 'authorize'] }, 1],
    ['reconcile', () => undefined, { state: 'succeeded', status: { responseStatus: 201 } }, 1],
    ['reconcile', throws(409), { state: 'failed', status: { responseStatus: 409 } }, 0],
    ['bodiless', () => undefined, { state: 'succeeded', status: { responseStatus: 204 } }, 1],
  ])('is understood under %s (%#)', async (operation, step, expected, rows) => {
    const api = client();
    const instruction = api.prepare(booking(operation));
    onRuns(step);
    await api.deliver(instruction);
    await expire(instruction);

    expect(await api.deliver(saved(instruction))).toMatchObject(expected);
    expect(network.sends).toHaveLength(2);
    expect(await booked()).toBe(rows);
  });

  it('is not a failure where there is no status to ask for', async () => {
    const api = client({ contract: undefined, window: '1h' });
    await api.deliver(api.prepare(booking('reject')));
    await expire(booking('reject'));

    expect(await api.deliver(api.prepare(booking('reject')))).toMatchObject(pastWindow);
  });

  it.each(['reject', 'reconcile'])('is not a success for other content under %s', async (name) => {
    const api = client();
    await api.deliver(api.prepare(booking(name)));
    await expire(booking(name));

    const outcome = await api.deliver(api.prepare({ ...booking(name), body: { seat: 'another' } }));

    expect(outcome).toMatchObject({ state: 'failed', reason: 'key_reused' });
  });
});
