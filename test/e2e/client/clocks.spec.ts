import { setTimeout as sleep } from 'node:timers/promises';
import { BRIEF, HOUR, saved, useBookings } from './bookings.js';
import { dropReply } from './network.js';

const { network, client, booking, booked } = useBookings();
const pastWindow = { state: 'uncertain', reason: 'past_window' };

const TrueDate = Date;
afterEach(() => void (globalThis.Date = TrueDate));

/** The server keeps the true time: Node writes `Date` headers with the original class. */
function setClock(ahead: number): void {
  globalThis.Date = class extends TrueDate {
    constructor(time?) {
      super(time ?? Date.now());
    }

    static now(): number {
      return TrueDate.now() + ahead;
    }
  };
}

describe.each([
  ['ahead', 48 * HOUR],
  ['behind', -48 * HOUR],
])('a clock that is days %s', (_, ahead) => {
  it("retries as usual, and dates the instruction on the server's clock", async () => {
    setClock(ahead);
    const api = client();
    network.onSends(dropReply);

    expect(await api.deliver(api.prepare(booking()))).toMatchObject({ reason: 'replayed' });
    const firstSent = Date.parse(network.sends[0].headers['idempotency-first-sent']);
    expect(Math.abs(TrueDate.now() - firstSent)).toBeLessThan(60_000);
    expect(await booked()).toBe(1);
  });

  it('delivers a saved instruction that was prepared after a contact with the server', async () => {
    setClock(ahead);
    const api = client();
    await api.check(api.prepare(booking()));

    const outcome = await client().deliver(saved(api.prepare(booking())));

    expect(outcome).toMatchObject({ state: 'succeeded' });
  });

  it('does not let a ledger vouch for a time before it began', async () => {
    setClock(ahead);
    const api = client();

    const outcome = await api.deliver(saved(api.prepare(booking('reject')), 2 * HOUR));

    expect(outcome).toMatchObject({ ...pastWindow, status: { state: 'not_found' } });
    expect(network.sends).toEqual([]);
  });
});

describe('a clock that is set back after prepare', () => {
  it('does not make a saved instruction younger, if it was right before', async () => {
    const instruction = saved(client().prepare(booking()), 2 * HOUR);
    setClock(-2 * HOUR);

    expect(await client().deliver(instruction)).toMatchObject(pastWindow);
    expect(network.sends).toEqual([]);
  });

  it('does not make it younger, if it was known to be ahead', async () => {
    setClock(2 * HOUR);
    const api = client();
    await api.check(api.prepare(booking()));
    const instruction = saved(api.prepare(booking()), 2 * HOUR);
    setClock(0);

    expect(await client().deliver(instruction)).toMatchObject(pastWindow);
    expect(network.sends).toEqual([]);
  });

  it.each(['plain', 'reject'])('gives no trust to a stamp from the future (%s)', async (name) => {
    const instruction = saved(client().prepare(booking(name)), -2 * HOUR);

    expect(await client().deliver(instruction)).toMatchObject(pastWindow);
    expect(network.sends).toEqual([]);
  });

  it('does not stretch the window within one process', async () => {
    const api = client({ contract: undefined, window: BRIEF });
    const instruction = api.prepare(booking());
    await sleep(BRIEF);
    setClock(-2 * HOUR);

    expect(await api.deliver(instruction)).toMatchObject(pastWindow);
    setClock(0);
    const patient = client({ contract: undefined, window: '1h' });
    const young = patient.prepare(booking());
    setClock(-2 * HOUR);
    expect(await patient.deliver(young)).toMatchObject({ state: 'succeeded' });
  });
});
