import { describeEach, targets } from '../../support/index.js';
import { useDesk } from './desk.js';

describeEach(targets, "the console's lists", (target) => {
  const desk = useDesk(target);
  const found = async (filters) => (await desk.search(filters)).ids;
  let lostKey: string;

  beforeAll(async () => {
    await desk.stick('paid', 'charge', 'confirmed');
    await desk.hold('held');
    lostKey = await desk.stick('lost');
    await desk.stick('refused', 'charge', 'refused');
    await desk.order('k-bob', { id: 'Año 7/😀 %_' }, { account: 'bob' });
  });

  it('opens on holds, unknown effects and partial operations, oldest first', async () => {
    const { ids, words, next } = await desk.open('/console');

    expect(ids).toEqual(['held', 'lost', 'refused']);
    expect(words).toMatch(
      /Held for review alice held .* know yet alice lost .* Declined alice refused/,
    );
    expect(next).toBeUndefined();
  });

  it('counts them by cause, and narrows the list to one', async () => {
    expect((await desk.open('/console')).words).toContain(
      '3 Listed below 1 Held for review 1 We do not know yet 1 Declined or not finished',
    );
    expect(await found({ cause: 'unknown' })).toEqual(['lost']);
    expect(await found({ cause: 'declined' })).toEqual(['refused']);
  });

  it('finds by account, operation, key, business id and reference, newest first', async () => {
    expect(await found({ account: 'alice' })).toEqual(['refused', 'lost', 'held', 'paid']);
    expect(await found({ operation: 'orders.create' })).toHaveLength(5);
    expect(await found({ key: 'k-bob' })).toEqual(['Año 7/😀 %_']);
    expect(await found({ businessId: 'Año 7/😀 %_' })).toEqual(['Año 7/😀 %_']);
    expect(await found({ reference: 'order-held' })).toEqual(['held']);
    expect(await found({ reference: 'ch_paid' })).toEqual(['paid']);
    expect(await found({ reference: lostKey })).toEqual(['lost']);
  });

  it('needs every filter to match', async () => {
    expect(await found({ account: 'alice', reference: 'ch_paid', key: '' })).toEqual(['paid']);
    expect(await found({ account: 'bob', reference: 'ch_paid' })).toEqual([]);
  });

  it('takes a key as it is pasted from a log', async () => {
    expect(await found({ key: ' "held"\t' })).toEqual(['held']);
  });

  it('matches exactly, and does not call an absent entry one that never ran', async () => {
    for (const operation of ['orders', 'orders.%', "' OR ''='", '😀\0\\']) {
      const { ids, words } = await desk.search({ operation });
      expect([operation, ids]).toEqual([operation, []]);
      expect(words).toContain('does not show that it never ran');
    }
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
      .update({ account: 'carol & co' }, { acceptedAt: 1000, attentionSince: 1000 });

    for (const [filters, others] of [
      [{ account: 'carol & co' }, []],
      [{ q: 'Carol & Co' }, []],
      [{}, ['held', 'lost', 'refused']],
    ] as const) {
      const first = await desk.search(filters);
      const second = await desk.open(first.next);

      expect([first.ids.length, second.next]).toEqual([25, undefined]);
      expect([...first.ids, ...second.ids].sort()).toEqual([...keys, ...others].sort());
    }
  });
});
