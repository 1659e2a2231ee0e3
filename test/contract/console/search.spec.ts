import { EffectOutbox, IdempotencyService, OperationLedger } from 'nestjs-typeorm-idempotency';
import { sweep } from 'nestjs-typeorm-idempotency/testing';
import type { ObjectLiteral } from 'typeorm';
import { databases, describeEach, sqljsOnly } from '../../support/index.js';
import { CONSOLE, useDesk } from './desk.js';

describeEach(databases, "the console's search box", (database) => {
  const desk = useDesk({ database }, { idempotency: { console: CONSOLE, sweepInterval: false } });
  const found = async (q: string) => (await desk.search({ q })).ids;
  const place = (key: string, id: string, account: string, title?: string) =>
    desk.order(key, { id, title }, { account });
  let lostKey: string;

  beforeAll(async () => {
    await desk.stick('pay-1', 'charge', 'confirmed', { id: '1' });
    lostKey = await desk.stick('Key_2', 'charge', 'lost', { id: 'PO-2' });
    await desk.stick('pay-x', 'charge', 'refused', { id: '3PxQ' });
    const third = await desk.stick('third', 'payout', 'lost', {
      id: '3',
      title: 'Order 3, 20.00 EUR',
    });
    await desk.app.nest.get(EffectOutbox).confirm(third, { reference: 'ch_5' });
    await place('bobs', 'Año 7/😀 %_', 'Bob Smith', 'Basket, 3.00 EUR');
    await place('fifth', '5', 'charlie', 'Order 5');
    await place('farm', '6', 'McDonald');
    await place('titled', '8', 'u-17', 'Order 8, Zoë O’Brien-Müller');
    await desk.order(
      'wrong',
      { id: '3', title: 'Order 3, dave', refuse: true },
      { account: 'dave' },
    );
  });

  describe.each(['before', 'after'])('%s the sweeper has indexed them', (when) => {
    beforeAll(async () => {
      if (when === 'after') await sweep(desk.app.nest);
      expect(await desk.app.count('IdempotencyEntry', { isIndexed: 1 })).toBe(
        when === 'after' ? 9 : 0,
      );
    });

    it('takes what a person has, however it is written', async () => {
      const spellings = {
        '1': ['1', '#1', 'Order 1', ' order #1.\t', 'alice 01', 'CH_1', 'order-1'],
        'PO-2': ['po-2', 'po 2', 'PO002', 'Key_2', '"Key_2"', lostKey.toUpperCase()],
        '3PxQ': ['re_3PxQ', 'RE 3pxq'],
        '3': ['ch 5', 'order3', '#0003', 'Order 3, Alice, 20.00 EUR', 'ali 3'],
        'Año 7/😀 %_': ['Año 7/😀 %_', 'ano 7', 'bob smith', 'smi', 'Idempotency-Key: bobs'],
        '6': ['mcdonald', 'Mc Donald', 'MCD'],
        '8': ['zoe', 'obrien', "O'Brien", 'mull', 'U17'],
      };
      for (const [id, texts] of Object.entries(spellings)) {
        for (const text of texts) expect([text, await found(text)]).toEqual([text, [id]]);
      }
      expect(await found('ali')).toEqual(['3', '3PxQ', 'PO-2', '1']);
    });

    it("shows no other customer's order, and nothing for what only looks like a pattern", async () => {
      for (const text of [
        'bob 3',
        'charlie 1',
        'Order 99',
        'alice zzz',
        '%',
        "' OR ''='zz",
        ':qq \\ $0 ?',
      ]) {
        const { reply, words } = await desk.search({ q: text });
        expect([text, reply.status, words.includes('Nothing matches')]).toEqual([text, 200, true]);
      }
      expect((await desk.search({ q: 'x '.repeat(2000) })).words).toContain('too long');
    });

    it('says what matched, and which words it ignored', async () => {
      expect((await desk.search({ q: 'ch 5' })).words).toContain('alice Receipt ch_5');
      expect((await desk.search({ q: 'zo 8' })).words).toContain('Title zoe Order number 8');
      const { ids, words } = await desk.search({ q: 'invoice 6' });

      expect([ids, words]).toEqual([['6'], expect.stringContaining('Ignored “invoice”')]);
    });

    it('shows a refused request as that, and not as the order that it named', async () => {
      const { words } = await desk.search({ q: 'dave' });

      expect(words).toContain('A request that our app refused Refused by our app dave');
      expect(words + (await desk.page('wrong')).words).not.toMatch(/Order (number )?3/);
    });
  });

  it('finds every id that a page shows, its link and an intent', async () => {
    const selector = { account: 'alice', operation: 'orders.create', key: 'Key_2' };
    const ledger = desk.app.nest.get(OperationLedger);
    const { intent } = await ledger.authorize({ ...selector, by: 'sam', reason: 'Asked' });
    const { text } = (await desk.page('Key_2')).reply;
    const shown = [...text.matchAll(/<code>([^<]*)/g)].map(([, id]) => id);

    expect(shown).toHaveLength(3);
    for (const id of [...shown, desk.app.url + (await desk.urlOf('Key_2')), intent])
      expect([id, await found(id)]).toEqual([id, ['PO-2']]);
  });

  it('finds a receipt that came after its entry was indexed', async () => {
    await desk.app.nest.get(EffectOutbox).confirm(lostKey, { reference: 'pi_LaTe9' });
    await sweep(desk.app.nest);

    expect(await found('PI late9')).toEqual(['PO-2']);
  });

  it('forgets the words of a title that is erased', async () => {
    const { id } = await desk.app.dataSource
      .getRepository('IdempotencyEntry')
      .findOneByOrFail({ businessId: '8' });
    await desk.app.nest.get(IdempotencyService).eraseResponses('u-17');
    expect(await desk.app.count('IdempotencySearchTerm', { entryId: id })).toBe(0);
    await sweep(desk.app.nest);

    expect([await found('zoe'), await found('u17')]).toEqual([[], ['8']]);
  });

  it('indexes a request whose only call was refused, although its handler failed', async () => {
    await place('cut', '10', 'erin');
    const entries = desk.app.dataSource.getRepository('IdempotencyEntry');
    await entries.update({ businessId: '10' }, { local: 'unfinished', state: 'failed' });
    await sweep(desk.app.nest);

    expect(await entries.countBy({ businessId: '10', isIndexed: 1 })).toBe(1);
  });

  it('finds an old order by two names, each of which over a thousand newer ones have', async () => {
    await place('common', '11', 'u-18', 'Maria Garcia');
    await sweep(desk.app.nest);
    const { manager } = desk.app.dataSource;
    const { id } = await manager.findOneByOrFail<ObjectLiteral>('IdempotencyEntry', {
      businessId: '11',
    });
    const [table, entryId, acceptedAt] = ['idempotency_search_term', 'entryId', 'acceptedAt'].map(
      (name) => desk.app.dataSource.driver.escape(name),
    );
    const others = Array.from({ length: 11 }, (_, n) => `SELECT ${n} AS n`).join(' UNION ALL ');
    const numbers = 'a.n * 121 + b.n * 11 + c.n';
    // Each name, whose term is positive, is given to 1,331 other entries.
    await manager.query(`INSERT INTO ${table} (${entryId}, term, ${acceptedAt})
      SELECT (term % 1000000007) * 10000 + ${numbers}, term, ${acceptedAt} + 1
      FROM ${table}, (${others}) a, (${others}) b, (${others}) c
      WHERE ${entryId} = '${id}' AND term > 0`);
    expect(await desk.app.count('IdempotencySearchTerm')).toBeGreaterThan(3 * 1331);

    expect(await found('garcia maria')).toEqual(['11']);
  });

  it('puts an order before the orders of the account with its number', async () => {
    await place('other', '9', '1');

    expect(await found('1')).toEqual(['1', '9']);
  });

  it('says so when there are more than it shows, and finds the one that is named', async () => {
    for (let n = 0; n < 51; n++) await place(`k${n}`, 'first', `a${n}`);
    const { ids, words } = await desk.search({ q: 'first' });

    expect([ids.length, words.includes('There may be more')]).toEqual([50, true]);
    expect(await found('a50 first')).toEqual(['first']);
  });
});

describeEach(databases, 'what a search forgives', (database) => {
  const desk = useDesk({ database }, { idempotency: { console: CONSOLE, sweepInterval: false } });
  const orders = [
    { id: '2026-0042' },
    { id: '202642' },
    { id: 'INV-2026-007' },
    { id: '2025-9' },
    { id: 'R-31.07' },
    { id: '11', title: 'Maria De Luca' },
    { id: '12', title: 'Ron Mc Donald' },
    { id: '13', title: 'Jan van der Berg' },
    { id: '14', account: 'Marie-Claire Le Roux' },
    { id: '15', title: 'Søren Łukasz' },
    { id: '16', title: 'Ayşe Yılmaz, Strauß' },
    { id: '17', title: 'Þóra Đorđević, Lætitia Weiss, Οδυσσέας' },
    { id: '18', title: 'Basket, 20.00 EUR' },
    { id: '19', title: 'Basket, 1,234.50 EUR' },
    { id: '2000' },
    { id: '182000' },
    { id: '123450' },
  ];
  const searches: Record<string, Record<string, string[]>> = {
    'the zeros before each number of an id': {
      '2026-0042': ['2026-0042'],
      '20260042': ['2026-0042'],
      '2026-42': ['202642', '2026-0042'],
      '202642': ['202642'],
      'inv 2026 7': ['INV-2026-007'],
      inv2026007: ['INV-2026-007'],
      '2025/009': ['2025-9'],
      'r 31 7': ['R-31.07'],
      'r31.07': ['R-31.07'],
      'r 31.07': ['R-31.07'],
      r3107: ['R-31.07'],
    },
    'the spaces in a name': {
      deluca: ['11'],
      mariadeluca: ['11'],
      mcdonald: ['12'],
      mcd: ['12'],
      vanderberg: ['13'],
      leroux: ['14'],
      marieclaire: ['14'],
      delucas: [],
    },
    'letters that a keyboard lacks': {
      soren: ['15'],
      lukasz: ['15'],
      YILMAZ: ['16'],
      Yılmaz: ['16'],
      STRAUSS: ['16'],
      'thora dordevic laetitia': ['17'],
      WEIẞ: ['17'],
      ΟΔΥΣ: ['17'],
    },
    'how an amount is written, and takes it for no id': {
      '20.00': ['18'],
      '20,00': ['18'],
      '18 20.00': ['18'],
      '2000': ['2000'],
      '1234.50': ['19'],
      '1,234.50': ['19'],
      '1.234,50': ['19'],
    },
  };

  beforeAll(async () => {
    for (const [n, { account = 'u', ...json }] of orders.entries())
      await desk.order(`key${n}x`, json, { account });
  });

  describe.each(['before', 'after'])('%s the sweeper has indexed the orders', (when) => {
    beforeAll(async () => {
      if (when === 'after') await sweep(desk.app.nest);
      expect(await desk.app.count('IdempotencyEntry', { isIndexed: 1 })).toBe(
        when === 'after' ? orders.length : 0,
      );
    });

    it.each(Object.keys(searches))('forgives %s', async (kind) => {
      const found: Record<string, string[]> = {};
      for (const q of Object.keys(searches[kind])) found[q] = (await desk.search({ q })).ids;

      expect(found).toEqual(searches[kind]);
    });
  });
});

describeEach(sqljsOnly, 'a search among encrypted titles', (database) => {
  const encryption = { keys: ['a secret that is long enough for this test'] };
  const desk = useDesk({ database }, { idempotency: { console: CONSOLE, encryption } });

  it('finds a name among recent operations, says how recent, and indexes no word of it', async () => {
    await desk.order('plain', { id: 'a' });
    await desk.order('titled', { id: 'b', title: 'Zoë Müller' });
    await sweep(desk.app.nest);
    const entries = desk.app.dataSource.getRepository('IdempotencyEntry');
    const [plain, titled] = await entries.find({ order: { businessId: 'ASC' } });
    const termsOf = ({ id }) => desk.app.count('IdempotencySearchTerm', { entryId: id });
    expect(await termsOf(titled)).toBe(await termsOf(plain));
    expect((await desk.search({ q: 'mull' })).ids).toEqual(['b']);

    const acceptedAt = Date.now() + 1000;
    const newer = Array.from({ length: 2000 }, (_, n) => ({
      ...plain,
      ...{ id: `newer-${n}`, accountTag: 0, keyTag: n, businessId: null, acceptedAt },
    }));
    for (let n = 0; n < newer.length; n += 500) await entries.insert(newer.slice(n, n + 500));
    const { ids, words, reply } = await desk.search({ q: 'mull' });

    expect([ids, words]).toEqual([[], expect.stringContaining('Titles are encrypted')]);
    expect(reply.text).toContain(new Date(acceptedAt).toISOString());
  });
});
