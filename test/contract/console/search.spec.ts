import { OperationLedger } from 'nestjs-typeorm-idempotency';
import { databases, describeEach } from '../../support/index.js';
import { useDesk } from './desk.js';

describeEach(databases, "the console's search box", (database) => {
  const desk = useDesk({ database });
  const found = async (q: string, filters = {}) => (await desk.search({ q, ...filters })).ids;
  let lostKey: string;

  beforeAll(async () => {
    await desk.stick('pay-1', 'charge', 'confirmed', { id: '1' });
    lostKey = await desk.stick('Key_2', 'charge', 'lost', { id: 'PO-2' });
    await desk.stick('pay-3', 'charge', 'refused', { id: '3PxQ' });
    await desk.order('bobs', { id: 'Año 7/😀 %_' }, { account: 'Bob Smith' });
  });

  it('takes what a person has, however it is written', async () => {
    const spellings = {
      '1': ['1', '#1', 'Order 1', ' order #1.\t', 'Order 1, Alice, 20.00 EUR', 'CH_1', 'order-1'],
      'PO-2': ['po-2', 'po 2', 'Key_2', '"Key_2"', lostKey.toUpperCase()],
      '3PxQ': ['re_3PxQ', 'Re_3PxQ'],
      'Año 7/😀 %_': ['Año 7/😀 %_', 'bob smith', 'Idempotency-Key: bobs'],
    };
    for (const [id, texts] of Object.entries(spellings)) {
      for (const text of texts) expect([text, await found(text)]).toEqual([text, [id]]);
    }
    expect(await found('Alice')).toEqual(['3PxQ', 'PO-2', '1']);
    expect(await found('orders.create')).toHaveLength(4);
  });

  it('finds every id that a page shows, its link and an intent', async () => {
    const selector = { account: 'alice', operation: 'orders.create', key: 'Key_2' };
    const signature = { by: 'sam', reason: 'Asked' };
    const ledger = desk.app.nest.get(OperationLedger);
    const { intent } = await ledger.authorize({ ...selector, ...signature });
    const { text } = (await desk.page('Key_2')).reply;
    const shown = [...text.matchAll(/<code>([^<]*)/g)].map(([, id]) => id);

    expect(shown).toHaveLength(3);
    for (const id of [...shown, desk.app.url + (await desk.urlOf('Key_2')), intent])
      expect([id, await found(id)]).toEqual([id, ['PO-2']]);
  });

  it('finds nothing for a part of an id, or for what only looks like a pattern', async () => {
    for (const text of [
      'ch_',
      '%',
      'Order 99',
      "' OR ''='",
      '#',
      ':q \\ $1 ?',
      'x '.repeat(2000),
    ]) {
      const { reply, words } = await desk.search({ q: text });
      expect([text, reply.status, words.includes('Nothing matches')]).toEqual([text, 200, true]);
    }
  });

  it('puts an order before the orders of the account with its number, and keeps accounts apart', async () => {
    await desk.order('other', { id: '9' }, { account: '1' });
    await desk.order('same', { id: '1' }, { account: 'carol' });
    const accounts = async (q: string) =>
      [...(await desk.search({ q })).words.matchAll(/(\S+) (\S+) Just now/g)].map(
        ([, account, id]) => `${account}:${id}`,
      );

    expect(await accounts('1')).toEqual(['carol:1', 'alice:1', '1:9']);
    expect(await accounts('Carol #1')).toEqual(['carol:1']);
    expect(await found('1', { account: '1' })).toEqual(['9']);
  });

  it('says so when too many accounts have an id, and finds the one that is named', async () => {
    for (let n = 0; n < 51; n++) await desk.order(`k${n}`, { id: 'first' }, { account: `a${n}` });
    const { ids, words } = await desk.search({ q: 'first' });

    expect([ids.length, words.includes('Too many have this id')]).toEqual([50, true]);
    expect(await found('a50 first')).toEqual(['first']);
  });
});
