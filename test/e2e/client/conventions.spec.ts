import { useBookings } from './bookings.js';
import { dropReply } from './network.js';

describe("a server with another API's header and keys", () => {
  const { network, client, booking, booked } = useBookings();
  const keyPattern = /seat:.+/g;
  const input = () => ({ ...booking('partner'), key: `seat:${booking().key}/pay?a=#1 %` });

  it.each([
    ['the contract', { header: 'X-Out-Of-Date' }],
    ['an option', { contract: undefined, window: '1h', header: 'X-Request-Id' }],
  ])('gets the key in the header that %s names', async (_, options) => {
    const api = client({ keyPattern, ...options });
    network.onSends(dropReply);

    expect(await api.deliver(api.prepare(input()))).toMatchObject({ reason: 'replayed' });
    expect(await booked()).toBe(1);
  });

  it('is sent nothing for an operation that its contract does not list', async () => {
    const api = client({ keyPattern });
    const instruction = api.prepare({ ...input(), operation: 'constructor' });

    await expect(api.deliver(instruction)).rejects.toThrow(/no operation "constructor"/);
    await expect(api.check(instruction)).rejects.toThrow(TypeError);
    expect(await booked()).toBe(0);
  });

  it('is asked for the status of such a key', async () => {
    const api = client({ keyPattern });
    const instruction = api.prepare(input());
    await api.deliver(instruction);

    expect(await api.check(instruction)).toMatchObject({ state: 'succeeded' });
  });

  it.each([
    [{}, 'seat:1'],
    [{ keyPattern }, 'my seat:1'],
    [{ keyPattern }, 'seat:ü'],
  ])('is never sent a key that the options %p do not allow: %s', (options, key) => {
    expect(() => client(options).prepare({ ...input(), key })).toThrow('"keyPattern"');
  });
});
