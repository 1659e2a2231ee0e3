import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { saved, useBookings } from './bookings.js';
import { answer, dropReply, dropRequest, Network } from './network.js';

const { app, network, client, booking, booked } = useBookings((nest) =>
  nest.setGlobalPrefix('api'),
);
const withoutContract = { contract: undefined, window: '1h' };
const underPrefix = (options = {}) => client({ baseUrl: `${network.url}/api`, ...options });

afterEach(() => jest.restoreAllMocks());

describe.each([
  ['a contract', {}],
  ['a window', withoutContract],
])('under a base path, with %s', (_, options) => {
  it('replays a saved instruction after a lost reply', async () => {
    const api = underPrefix(options);
    network.onSends(dropReply);

    const outcome = await api.deliver(saved(api.prepare(booking())));

    expect(outcome).toMatchObject({ state: 'succeeded', reason: 'replayed' });
    expect(await booked()).toBe(1);
  });

  it("fails a saved instruction on the app's own 409", async () => {
    const api = underPrefix(options);

    const outcome = await api.deliver(
      saved(api.prepare({ ...booking(), body: { seat: 'taken' } })),
    );

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 409 } });
  });

  it('fails a new instruction on a validation error, at the first send', async () => {
    const api = underPrefix(options);

    const outcome = await api.deliver(api.prepare({ ...booking(), body: {} }));

    expect(outcome).toMatchObject({ state: 'failed', response: { status: 400 } });
    expect(network.sends).toHaveLength(1);
  });
});

describe('a server that refuses the connection', () => {
  const gone = new Network(app);
  const apiOf = (options) =>
    createIdempotentClient({ baseUrl: gone.url, deadline: 500, ...options });
  beforeAll(() => gone.start().then(() => gone.close()));

  it.each([
    ['a contract', { contract: '/idempotency/contract' }],
    ['a window', { window: '1h' }],
    ['neither', {}],
  ])('has not had a new instruction, with %s', async (_, options) => {
    const api = apiOf(options);
    const instruction = api.prepare(booking());

    expect(await api.deliver(instruction)).toMatchObject({ state: 'failed', next: ['deliver'] });
    expect(await api.deliver(saved(instruction))).toMatchObject({ state: 'uncertain' });
  });

  it('may have had one whose reply was lost before', async () => {
    const api = underPrefix({ contract: undefined });
    const instruction = api.prepare(booking());
    network.onSends(dropReply);
    await api.deliver(instruction);

    const outcome = await apiOf({ window: '1h' }).deliver(instruction);

    expect(outcome).toMatchObject({ state: 'uncertain', reason: 'deadline' });
    expect(await booked()).toBe(1);
  });

  it("may have had one from the caller's own fetch, which can have tried twice", async () => {
    const api = apiOf({ window: '1h', fetch: (url, init) => fetch(url, init) });

    expect(await api.deliver(api.prepare(booking()))).toMatchObject({ state: 'uncertain' });
  });
});

describe.each([
  ['key_reused', () => ({ body: { seat: 'another' } })],
  ['operation_exists', () => ({ key: `${booking().key}-2` })],
])('a rival that came first (%s)', (reason, changes) => {
  async function prepareSecond() {
    const api = underPrefix();
    await api.deliver(api.prepare(booking('reject')));
    return { api, second: api.prepare({ ...booking('reject'), ...changes() }) };
  }

  it('fails the only send, and a new operation still takes a decision', async () => {
    const { api, second } = await prepareSecond();

    const outcome = await api.deliver(second);

    expect(outcome).toMatchObject({ state: 'failed', reason });
    expect(() => api.prepareNew(outcome, { key: 'third' })).toThrow('"intent"');
    expect([await booked(), await booked('another')]).toEqual([1, 0]);
  });

  it('says nothing of an earlier send', async () => {
    const { api, second } = await prepareSecond();
    network.onSends(dropRequest);

    expect(await api.deliver(second)).toMatchObject({ state: 'uncertain', reason });
  });
});

it.each([
  ['failed', 'plain', {}],
  ['uncertain', 'external', {}],
  ['uncertain', 'plain', withoutContract],
])('is %s after an attempt at %s that was rolled back, given %j', async (state, name, options) => {
  const api = underPrefix(options);
  const headers = { 'content-type': 'application/problem+json', 'retry-after': '3600' };
  network.onSends(answer(503, headers, '{"code":"idempotency_timeout"}'));

  expect(await api.deliver(api.prepare(booking(name)))).toMatchObject({ state });
});

it('does not let a date in whole seconds put an instruction past a short window', async () => {
  const api = underPrefix({ contract: undefined, window: '1s' });
  const second = Date.parse(new Date().toUTCString());
  const instruction = { ...api.prepare(booking()), preparedAt: new Date(second - 100).toJSON() };
  jest.spyOn(Date, 'now').mockReturnValue(second + 500);

  await api.deliver(instruction);

  expect(Date.parse(network.sends[0].headers['idempotency-first-sent'])).toBe(second);
});
