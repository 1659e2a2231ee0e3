import { describeEach, targets } from '../../support/index.js';
import { useDesk } from './desk.js';

describeEach(targets, "the console's lists", (target) => {
  const desk = useDesk(target);
  const found = async (filters) => (await desk.search(filters)).ids;

  beforeAll(async () => {
    await desk.stick('paid', 'charge', 'confirmed');
    await desk.hold('held');
    await desk.stick('lost');
    await desk.stick('refused', 'charge', 'refused');
    await desk.order('k-bob', { id: 'Año 7/😀 %_' }, { account: 'bob' });
  });

  it('opens on holds, unknown effects and partial operations, oldest first', async () => {
    const { ids, words, next } = await desk.open('/console');

    expect(ids).toEqual(['held', 'lost', 'refused']);
    expect(words).toMatch(
      /held On hold alice .* lost We do not know yet alice .* refused Did not go through alice/,
    );
    expect(next).toBeUndefined();
  });

  it('counts them by status, and narrows the list to one', async () => {
    expect((await desk.open('/console')).words).toContain(
      '3 In all 1 On hold 1 We do not know yet 1 Did not go through',
    );
    expect(await found({ status: 'unknown' })).toEqual(['lost']);
    expect(await found({ status: 'declined' })).toEqual(['refused']);
  });

  it("lists an account's operations, newest first", async () => {
    expect(await found({ account: 'alice' })).toEqual(['refused', 'lost', 'held', 'paid']);
    expect(await found({ account: 'Alice' })).toEqual([]);
  });

  it('starts at the top for a broken cursor, and answers 404 for an unknown entry', async () => {
    expect(await found({ after: '12-nonsense' })).toEqual(['held', 'lost', 'refused']);
    expect((await desk.open(`/console/operations/${'0'.repeat(32)}`)).reply.status).toBe(404);
    expect((await desk.open('/console/operations/nonsense')).reply.status).toBe(404);
  });

  it('pages through entries of one millisecond, and shows each once', async () => {
    const keys = Array.from({ length: 27 }, (_, n) => `many-${n}`);
    for (const key of keys) await desk.order(key, {}, { account: 'carol & co' });
    await desk.app.dataSource
      .getRepository('IdempotencyEntry')
      .update({ account: 'carol & co' }, { acceptedAt: 1000, attentionSince: 1000, hold: 'open' });

    for (const [filters, others] of [
      [{ account: 'carol & co' }, []],
      [{}, ['held', 'lost', 'refused']],
    ] as const) {
      const first = await desk.search(filters);
      const second = await desk.open(first.next);

      expect([first.ids.length, second.next]).toEqual([25, undefined]);
      expect([...first.ids, ...second.ids].sort()).toEqual([...keys, ...others].sort());
    }
  });
});
