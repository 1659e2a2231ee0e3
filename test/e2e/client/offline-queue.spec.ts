import { describeWith, Gate } from '../../support/index.js';
import { cutReply, delayReply, dropReply, dropRequest } from './network.js';
import { usePage } from './page.js';
import { ALICE, CLIENT_OPTIONS, order, reservation, useShop } from './shop.js';

describeWith(['chromium'], "the manual's offline queue, in Chromium", (chromium) => {
  const { network, count } = useShop();
  const openPage = usePage(chromium, network);

  const addAndFlush = (page, inputs) =>
    page.evaluate(
      async ([options, headers, inputs]) => {
        const { client, queue, localStorage } = globalThis;
        const api = client.createIdempotentClient({ ...options, headers: () => headers });
        const { add, flush } = queue.createQueue(api, 'alice', localStorage);
        const outcomes: string[] = [];
        for (const input of inputs) add(api.prepare(input));
        await flush(({ state, reason }) => outcomes.push(`${state}: ${reason}`));
        return { outcomes: outcomes.sort(), kept: localStorage.length };
      },
      [{ ...CLIENT_OPTIONS, baseUrl: '/' }, ALICE, inputs],
    );

  it('delivers through lost requests and replies', async () => {
    network.onSends(dropRequest, dropReply, cutReply);

    expect(await addAndFlush(await openPage(), [order()])).toEqual({
      outcomes: ['succeeded: replayed'],
      kept: 0,
    });
    expect(await count('Order')).toBe(1);
  });

  it('keeps instructions while the server is away', async () => {
    const page = await openPage();
    network.onReads(() => ({ status: 503, headers: { 'retry-after': '3600' } }));

    expect(await addAndFlush(page, [order(), reservation()])).toEqual({
      outcomes: ['uncertain: deadline'],
      kept: 2,
    });
    await page.reload();
    expect(await addAndFlush(page, [])).toMatchObject({ kept: 0 });
    expect([await count('Order'), await count('Reservation')]).toEqual([1, 1]);
  });

  it('finishes after a reload in the middle of a send', async () => {
    const page = await openPage();
    const reply = new Gate();
    network.onSends(delayReply(reply));

    void addAndFlush(page, [order()]).catch(() => undefined);
    await reply.reached;
    await page.reload();

    expect(await addAndFlush(page, [])).toEqual({ outcomes: ['succeeded: replayed'], kept: 0 });
    expect(await count('Order')).toBe(1);
  });
});
