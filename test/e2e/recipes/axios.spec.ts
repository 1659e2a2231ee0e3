import axios from 'axios';
import { Gate } from '../../support/index.js';
import { useBookings } from '../client/bookings.js';
import { answer, cutReply, dropReply } from '../client/network.js';
import { loadRecipe } from './load.js';

describe("the manual's recipe for axios", () => {
  const { network, booking, booked, onRuns } = useBookings();
  const post = async (body = booking().body) => {
    const { postOnce } = await loadRecipe('client.md', 'postOnce');
    return postOnce(`${network.url}/plain`, body, booking().key);
  };
  beforeAll(() => {
    axios.defaults.proxy = false;
    axios.defaults.headers.common['x-account'] = 'alice';
  });

  it.each([
    ['a lost reply', dropReply],
    ['a reply that breaks off', cutReply],
    ["a gateway's 502", async (forward) => (await forward(), answer(502)(forward))],
  ])('books once through %s', async (_, fault) => {
    network.onSends(fault);

    expect((await post()).headers['idempotent-replayed']).toBe('true');
    expect(await booked()).toBe(1);
  });

  it('waits for its own attempt that is still running', async () => {
    const gate = new Gate();
    onRuns(() => gate.pass());
    network.onSends(
      (forward) => (void forward(), gate.reached.then(() => undefined)),
      (forward) => forward().finally(() => gate.open()),
    );

    expect((await post()).status).toBe(201);
    expect([network.sends.length, await booked()]).toEqual([3, 1]);
  });

  it("does not retry the app's own 409", async () => {
    await expect(post({ seat: 'taken' })).rejects.toMatchObject({ status: 409 });
    expect(network.sends).toHaveLength(1);
  });
});
