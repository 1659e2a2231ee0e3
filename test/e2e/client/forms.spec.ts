import { saved, useBookings } from './bookings.js';
import { dropReply, dropRequest } from './network.js';

describe('a FormData body', () => {
  const { network, client, booking, booked } = useBookings();
  const PASSPORT = ['me.png', 'image/png', [0, 255]];

  function upload() {
    const input = booking('upload');
    const body = new FormData();
    body.append('seat', input.key);
    body.append('passport', new Blob([Uint8Array.of(0, 255)], { type: 'image/png' }), 'me.png');
    return { ...input, body };
  }

  it('is sent each time as it was at prepare, whatever type the headers name', async () => {
    const headers = () => ({ 'x-account': 'alice', 'content-type': 'application/json' });
    const [api, input] = [client({ headers }), upload()];
    const instruction = api.prepare({ ...input, contentType: 'multipart/form-data' });
    input.body.set('seat', 'changed later');
    network.onSends(dropRequest, dropReply);

    expect(await api.deliver(instruction)).toMatchObject({
      reason: 'replayed',
      response: { body: PASSPORT },
    });
    const contents = network.sends.map(({ body, headers }) =>
      body.toString('latin1').replaceAll(headers['content-type'].split('boundary=')[1], ''),
    );
    expect(contents).toEqual(Array(3).fill(contents[0]));
    expect(await booked()).toBe(1);
  });

  it('is not sent once JSON has dropped its file', async () => {
    const api = client();

    await expect(api.deliver(saved(api.prepare(upload())))).rejects.toThrow('IndexedDB');
    expect(network.sends).toEqual([]);
  });

  it('passes to a new operation, unless that has a body of its own', async () => {
    const api = client();
    const after = { state: 'failed', instruction: api.prepare(upload()) };
    const same = api.prepareNew(after, { key: 'same' });
    const json = api.prepareNew(after, { key: 'json', path: '/plain', body: booking().body });

    expect((await api.deliver(same)).response.body).toEqual(PASSPORT);
    expect(json).not.toHaveProperty('form');
    expect(await booked()).toBe(1);
  });
});
