import { getEventListeners } from 'node:events';
import { Gate, until } from '../../support/index.js';
import { saved, throws, useBookings } from './bookings.js';
import { answer, delayReply, dropReply, dropRequest, useNetwork } from './network.js';

const { app, network, client, booking, booked, onRuns } = useBookings();

describe('a retry', () => {
  it.each([408, 425, 429, 500, 502, 503])('follows a %i', async (status) => {
    const api = client();
    onRuns(throws(status));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'executed', next: [] });
    expect(network.sends).toHaveLength(2);
    expect(await booked()).toBe(1);
  });

  it('follows a reply that takes longer than the timeout', async () => {
    const api = client({ timeout: '1s' });
    network.onSends(delayReply(new Gate()));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'replayed' });
    expect(await booked()).toBe(1);
  });

  it('waits for an attempt that is in progress', async () => {
    const api = client();
    const handler = new Gate();
    onRuns(() => handler.pass());
    network.onSends(
      (forward) => (void forward(), handler.reached),
      (forward) => forward().finally(() => handler.open()),
    );

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'replayed' });
    expect(network.sends.length).toBeGreaterThanOrEqual(3);
    expect(network.sends[2].at - network.sends[1].at).toBeGreaterThanOrEqual(1000);
    expect(await booked()).toBe(1);
  });

  it.each([409, 423])("does not follow the app's own %i", async (status) => {
    const api = client();
    onRuns(throws(status));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', reason: 'refused', response: { status } });
    expect(network.sends).toHaveLength(1);
    expect(await booked()).toBe(0);
  });

  it('does not follow a server error that is recorded', async () => {
    const api = client();
    onRuns(throws(500));

    const outcome = await api.deliver(api.prepare(booking('keeps-errors')));

    expect(outcome).toMatchObject({ state: 'uncertain', response: { status: 500 } });
    expect(await api.check(outcome.instruction)).toMatchObject({ state: 'failed' });
    expect(network.sends).toHaveLength(2);
    expect(await booked()).toBe(0);
  });

  it('takes fresh credentials each time', async () => {
    let token = 0;
    const api = client({ headers: async () => ({ 'x-account': 'alice', 'x-token': ++token }) });
    network.onSends(dropRequest);

    await api.deliver(api.prepare(booking()));

    expect(network.sends.map(({ headers }) => headers['x-token'])).toEqual(['2', '3']);
  });

  it('pauses for a time that differs between callers, and grows', async () => {
    const pauses: number[] = [];
    const { setTimeout } = globalThis;
    const api = client({ contract: undefined, window: '1h', timeout: '50s' });
    network.onSends(...Array(8).fill(answer(503)));
    // Only the client's pauses have a fraction of a millisecond and end within the longest backoff.
    globalThis.setTimeout = Object.assign((run, time, ...rest) => {
      const isPause = time % 1 > 0 && time <= 5000;
      if (isPause) pauses.push(time);
      return setTimeout(run, isPause ? 0 : time, ...rest);
    }, setTimeout);

    await api.deliver(api.prepare(booking())).finally(() => (globalThis.setTimeout = setTimeout));

    const ceilings = [200, 400, 800, 1600, 3200, 5000, 5000, 5000];
    expect(pauses.map((time, n) => time / ceilings[n]).every((s) => s >= 0.5 && s <= 1)).toBe(true);
    expect(new Set(pauses).size).toBe(8);
  });
});

describe('giving up', () => {
  it('is uncertain at the deadline if a reply was lost', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    network.onEvery('sends', dropReply);

    const outcome = await api.deliver(instruction, { deadline: '2s' });

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'deadline' });
    expect(outcome.next).toEqual(['deliver', 'check']);
    network.reset();
    expect(await api.deliver(instruction)).toMatchObject({ reason: 'replayed' });
    expect(await booked()).toBe(1);
  });

  it.each([
    ['seconds', () => '3600'],
    ['a date', () => new Date(Date.now() + 3_601_000).toUTCString()],
  ])('comes at once if Retry-After, as %s, is past the deadline', async (_, value) => {
    const api = client();
    network.onSends(answer(429, { 'retry-after': value() }));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', reason: 'deadline', next: ['deliver'] });
    expect(outcome.retryAfter / 60_000).toBeCloseTo(60, 0);
    expect(network.sends).toHaveLength(1);
  });

  it("is uncertain after a gateway's 5xx", async () => {
    const api = client();
    network.onSends(async (forward) => {
      await forward();
      return { status: 504, headers: { 'retry-after': '3600' } };
    });

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'uncertain', response: { status: 504 } });
    expect(await booked()).toBe(1);
  });

  it('is uncertain when aborted in the middle of a send', async () => {
    const api = client();
    const reply = new Gate();
    const controller = new AbortController();
    network.onSends(delayReply(reply));

    const outcome = api.deliver(api.prepare(booking()), controller);
    await reply.reached;
    controller.abort('closed');

    expect(await outcome).toMatchObject({ state: 'uncertain', reason: 'aborted', cause: 'closed' });
    expect(await booked()).toBe(1);
  });

  it('cuts a pause short when aborted', async () => {
    const api = client({ deadline: Infinity });
    const controller = new AbortController();
    network.onSends(answer(503, { 'retry-after': '3600' }));

    const outcome = api.deliver(api.prepare(booking()), controller);
    await until(() => network.sends.length === 1);
    controller.abort();

    expect(await outcome).toMatchObject({ state: 'uncertain', reason: 'aborted' });
  });

  it('has failed when aborted before the first send, unless the instruction was saved', async () => {
    const api = client();
    const instruction = api.prepare(booking());
    const signal = AbortSignal.abort();

    expect(await api.deliver(instruction, { signal })).toMatchObject({ state: 'failed' });
    expect(await api.deliver(saved(instruction), { signal })).toMatchObject({ state: 'uncertain' });
    expect([...network.reads, ...network.sends]).toEqual([]);
  });

  it('does not wait for credentials past the deadline', async () => {
    const api = client({ headers: () => new Promise(() => undefined), deadline: 50 });

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'failed', reason: 'deadline' });
  });

  it('leaves no listener on a signal', async () => {
    const api = client();
    const { signal } = new AbortController();
    network.onSends(dropReply);

    await api.deliver(api.prepare(booking()), { signal });

    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});

describe('credentials', () => {
  const elsewhere = useNetwork(app);

  it('do not follow a redirect', async () => {
    const api = client();
    network.onSends(answer(307, { location: `${elsewhere.url}/plain` }));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'unconfirmed' });
    expect(elsewhere.sends).toEqual([]);
  });

  it("do not follow a problem's link", async () => {
    const api = client();
    const problem = { code: 'idempotency_key_expired', statusUrl: `${elsewhere.url}/status` };
    const headers = { 'content-type': 'application/problem+json' };
    network.onSends(answer(422, headers, JSON.stringify(problem)));

    const outcome = await api.deliver(api.prepare(booking()));

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'past_window' });
    expect(elsewhere.reads).toEqual([]);
  });

  it('do not go where a saved instruction points', async () => {
    const api = client();
    const instruction = { ...api.prepare(booking()), path: `${elsewhere.url}/plain` };

    await expect(api.deliver(instruction)).rejects.toThrow(`only to ${network.url}`);
    expect(elsewhere.sends).toEqual([]);
  });
});
