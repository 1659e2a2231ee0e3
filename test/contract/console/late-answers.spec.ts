import { Body, Controller, HttpException, Inject, Post } from '@nestjs/common';
import {
  type EffectLookup,
  EffectOutbox,
  EffectRefusedError,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { databases, describeEach, Gate, until } from '../../support/index.js';
import { rowOf, untilAtRest } from '../effects/checkout.js';
import { scripted } from '../effects/scripted.js';
import { useDesk } from './desk.js';
import { isDeciding } from './lookups.js';

/** What becomes of a charge, and the charge that `settled` enqueues if it fails. */
interface Card {
  fate?: 'lost' | 'declined';
  delay?: '1h';
  backup?: Card;
}

const PATHS = ['check', 'worker', 'webhook'] as const;
const signed = { by: 'sam', reason: 'Ticket 12' };
const ledgerOptions = { id: ({ body }) => body.id };

describeEach(databases, 'a charge that goes through after it had failed', (database) => {
  /** The order of each charge that the provider has made. */
  const books: string[] = [];
  const answers = new Map<string, EffectLookup & { toStaff: boolean; gate?: Gate }>();
  const outcomes: Record<string, string[]> = {};

  @Controller()
  class Payments {
    constructor(
      @Inject(EffectOutbox) private readonly effects: EffectOutbox,
      @Inject(IdempotencyService) private readonly idempotency: IdempotencyService,
    ) {}

    @Post('pay')
    @Idempotent('pay', { ledger: { ...ledgerOptions, freeOnRefusal: true } })
    async pay(@Body() { id, cards, via = 'charge' }) {
      for (const card of cards) await this.effects.enqueue(via, { id, ...card });
    }

    @Post('webhook')
    @Idempotent('webhook')
    webhook(@Body() { key, reference }) {
      return this.effects.confirm(key, { reference });
    }

    @Post('inline')
    @Idempotent('inline', {
      ledger: { ...ledgerOptions, external: { authority: 'bank', window: '1h' } },
    })
    inline() {
      const attempt = this.idempotency.current()!;
      const key = attempt.downstreamKey('charge');
      attempt.providerRefused('charge');
      throw new HttpException({ key }, 402);
    }
  }

  const methods = {
    deliver({ id, fate }) {
      if (fate === 'declined') throw new EffectRefusedError('Authenticate first');
      books.push(id);
      if (fate === 'lost') throw new Error('The reply was lost.');
    },
    async lookup(_, { key }) {
      const answer = answers.get(key);
      await answer?.gate?.pass();
      return answer?.toStaff === isDeciding() ? answer : { state: 'unknown' };
    },
    async settled({ id, backup }, { state }) {
      if (backup && state === 'failed')
        await outbox().enqueue('charge', { id, ...backup }, { delay: backup.delay });
      (outcomes[id] ??= []).push(state);
    },
  };
  const desk = useDesk(
    { database },
    {
      controllers: [Payments],
      providers: [
        scripted('charge', methods, { payment: true, maxTries: 1 }),
        scripted('undeclared', methods, { maxTries: 1 }),
      ],
    },
  );
  const { app } = desk;
  const outbox = () => app.nest.get(EffectOutbox);
  const ledger = () => app.nest.get(OperationLedger);
  const history = async (businessId: string, operation = 'pay') =>
    (await ledger().history({ account: 'alice', operation, businessId }))!;
  const keysOf = async (id: string) =>
    (await history(id)).requests.flatMap(({ effects }) => effects.map(({ key }) => key));
  const page = async (id: string) => desk.open(`/console/operations/${(await history(id)).id}`);
  const charges = (id: string) => books.filter((each) => each === id).length;
  const atRest = (id: string) => until(async () => !(await history(id)).isUnderWay);
  let requests = 0;

  async function pay(id: string, cards: Card[], { intent = '', via = 'charge' } = {}) {
    const headers = intent ? { 'idempotency-intent': intent } : {};
    const json = { id, cards, via };
    const { status } = await app.post('/pay', { key: `k${requests++}`, json, headers });
    await atRest(id);
    return status;
  }

  async function decide(id: string, action: string, more = {}, position = 0) {
    const request = (await history(id)).requests[position];
    return ledger().decide({ id: request.id, action, ...signed, ...more } as never);
  }

  /** Staff record the outcome of one of the order's charges, while the provider does not answer. */
  async function guess(id: string, position = 0, state: 'failed' | 'confirmed' = 'failed') {
    const key = (await keysOf(id))[position];
    await untilAtRest(app, key);
    await outbox().settle(key, { state, override: true, ...signed });
    await atRest(id);
    return key;
  }

  async function answer(
    path: (typeof PATHS)[number],
    id: string,
    key: string,
    state: 'failed' | 'confirmed' = 'confirmed',
  ) {
    const reference = `ch_${key}`;
    if (path === 'webhook')
      await outbox()[state === 'failed' ? 'fail' : 'confirm'](key, { reference });
    else answers.set(key, { state, reference, toStaff: path === 'check' });
    if (path === 'check') await decide(id, 'check', { effect: key });
    await until(async () => (await rowOf(app, key)).unverifiedSince === null);
    await atRest(id);
  }

  /** The statuses under which the first page lists it. */
  async function listedAs(businessId: string) {
    await ledger().overview();
    const entries = await app.dataSource.getRepository('IdempotencyEntry').findBy({ businessId });
    return entries.flatMap(({ listedAs }) => listedAs ?? []).sort();
  }

  describe.each(PATHS)('as found out by %s', (path) => {
    it('cancels the open one-time code', async () => {
      const [id, cards] = [`code-${path}`, [{ fate: 'lost' } as const]];
      await pay(id, cards);
      const key = await guess(id);
      const { intent } = (await decide(id, 'authorize')).issued!;
      await answer(path, id, key);

      expect([await pay(id, cards, { intent }), charges(id)]).toEqual([422, 1]);
      expect(await app.count('IdempotencyEntry', { businessId: id })).toBe(1);
      expect((await history(id)).requests[0].intents).toMatchObject([{ state: 'revoked' }]);
    });

    it('cancels a code that was given on a later try', async () => {
      const [id, cards] = [`later-${path}`, [{ fate: 'declined' } as const]];
      await pay(id, [{ fate: 'lost' }]);
      const key = await guess(id);
      await pay(id, cards);
      const { intent } = (await decide(id, 'authorize', {}, 1)).issued!;
      await answer(path, id, key);

      expect(await pay(id, cards, { intent })).toBe(422);
      expect(await app.count('IdempotencyEntry', { businessId: id })).toBe(2);
      expect((await history(id)).requests[1].intents).toMatchObject([{ state: 'revoked' }]);
    });

    it('lists a later try as a second payment, although no payment is declared', async () => {
      const [id, via] = [`undeclared-${path}`, 'undeclared'];
      await pay(id, [{ fate: 'lost' }], { via });
      const key = await guess(id);
      await pay(id, [{}], { via });
      await answer(path, id, key);

      expect([charges(id), await listedAs(id)]).toEqual([2, ['contradicted', 'paid_twice']]);
    });

    it.each([
      ['mark_refunded', 1, 'A second payment was refunded.'],
      ['mark_meant', 2, 'A second payment was meant.'],
    ])('lists its backup as a second payment until "%s"', async (action, timesPaid, words) => {
      const id = `${action}-${path}`;
      await pay(id, [{ fate: 'lost', backup: {} }]);
      await answer(path, id, await guess(id));
      expect([charges(id), await listedAs(id)]).toEqual([2, ['paid_twice']]);
      await decide(id, 'acknowledge');
      expect(await history(id)).toMatchObject({ status: 'paid_twice', timesPaid: 2 });
      expect(await listedAs(id)).toEqual(['paid_twice']);
      const shown = await page(id);
      expect(shown.words).toContain('If not, refund one payment');

      expect((await desk.follow(await shown.press(action, signed))).words).toContain(words);
      expect(await history(id)).toMatchObject({ status: 'done', timesPaid });
      expect(await listedAs(id)).toEqual([]);
    });

    it('takes the parts of a split payment for one', async () => {
      const id = `split-${path}`;
      await pay(id, [{ fate: 'lost' }, {}]);
      await answer(path, id, await guess(id));
      await decide(id, 'acknowledge');

      expect(await history(id)).toMatchObject({ status: 'done', timesPaid: 1 });
      expect([charges(id), await listedAs(id)]).toEqual([2, []]);
    });
  });

  it('lists a backup that a correction has made a second payment', async () => {
    await pay('corrected', [{ fate: 'lost', backup: { fate: 'declined', backup: {} } }]);
    const effect = await guess('corrected');
    const { message } = await decide('corrected', 'correct', { effect, state: 'confirmed' });

    expect(message).toContain('may have paid twice');
    await atRest('corrected');
    expect([charges('corrected'), await listedAs('corrected')]).toEqual([2, ['paid_twice']]);
  });

  it('cancels the code from inside an attempt too', async () => {
    const [id, cards] = ['attempt', [{ fate: 'lost' } as const]];
    await pay(id, cards);
    const key = await guess(id);
    const { intent } = (await decide(id, 'authorize')).issued!;
    expect((await app.post('/webhook', { key: 'event', json: { key } })).status).toBe(201);

    expect([await pay(id, cards, { intent }), charges(id)]).toEqual([422, 1]);
  });

  it('lists a declined charge whose backup has paid as partly done, until it is closed', async () => {
    await pay('replaced', [{ fate: 'declined', backup: {} }]);
    expect([charges('replaced'), await listedAs('replaced')]).toEqual([1, ['partial']]);
    await decide('replaced', 'dismiss');

    expect([(await history('replaced')).timesPaid, await listedAs('replaced')]).toEqual([1, []]);
  });

  it('wants each of two extra payments explained', async () => {
    await pay('thrice', [{ fate: 'lost', backup: { fate: 'lost', backup: {} } }]);
    const keys = [await guess('thrice'), await guess('thrice', 1)];
    for (const key of keys) await answer('webhook', 'thrice', key);
    await decide('thrice', 'acknowledge');
    expect([charges('thrice'), (await history('thrice')).timesPaid]).toEqual([3, 3]);

    await decide('thrice', 'mark_refunded');
    expect(await history('thrice')).toMatchObject({ status: 'paid_twice', timesPaid: 2 });
    await decide('thrice', 'mark_refunded');
    expect(await history('thrice')).toMatchObject({ status: 'done', timesPaid: 1 });
    await expect(decide('thrice', 'mark_refunded')).rejects.toMatchObject({ code: 'conflict' });
  });

  it('warns of a backup that is still to be sent, until it is stopped', async () => {
    await pay('unsent', [{ fate: 'lost', backup: { delay: '1h' } }]);
    await answer('webhook', 'unsent', await guess('unsent'));
    const { words } = await page('unsent');
    expect(words).toContain('Another charge has not been sent yet. Stop it');
    expect(words).toContain('sending this too may make the customer pay twice');
    expect(await history('unsent')).toMatchObject({ status: 'paid_twice', timesPaid: 1 });

    await decide('unsent', 'fail', { effect: (await keysOf('unsent'))[1] });
    await atRest('unsent');
    expect([charges('unsent'), await listedAs('unsent')]).toEqual([1, ['contradicted']]);
  });

  describe('after the provider had declined it', () => {
    it('is recorded and listed, and the order cannot be paid again', async () => {
      await pay('declined', [{ fate: 'declined' }]);
      const [key] = await keysOf('declined');
      const { intent } = (await decide('declined', 'authorize')).issued!;
      await answer('webhook', 'declined', key);
      await answer('webhook', 'declined', key);

      expect(await rowOf(app, key)).toMatchObject({ state: 'confirmed', reference: `ch_${key}` });
      expect(await listedAs('declined')).toEqual(['contradicted']);
      expect(await app.count('IdempotencyDecision', { subject: key, kind: 'contradicted' })).toBe(
        1,
      );
      expect(await pay('declined', [{}])).toBe(422);
      expect(await pay('declined', [{ fate: 'declined' }], { intent })).toBe(422);
      expect((await page('declined')).words).toContain('They have paid.');
    });

    it('says that `settled` was not told, until someone has dealt with that', async () => {
      await pay('untold', [{ fate: 'declined' }]);
      await answer('webhook', 'untold', (await keysOf('untold'))[0]);
      const advice = 'Our app has not acted on the new outcome';
      expect([outcomes.untold, (await page('untold')).words]).toEqual([
        ['failed'],
        expect.stringContaining(advice),
      ]);

      await decide('untold', 'acknowledge');
      expect((await page('untold')).words).not.toContain(advice);
      expect(await listedAs('untold')).toEqual([]);
    });

    it.each(['backup', 'next try'])('makes its %s a second payment', async (id) => {
      await pay(id, [{ fate: 'declined', ...(id === 'backup' && { backup: {} }) }]);
      if (id === 'next try') await pay(id, [{}]);
      await answer('webhook', id, (await keysOf(id))[0]);

      expect(await history(id)).toMatchObject({ status: 'paid_twice', timesPaid: 2 });
      expect(await listedAs(id)).toContain('paid_twice');
    });

    it("is recorded when the decline has overtaken a worker's lookup", async () => {
      await pay('overtaken', [{ fate: 'lost' }]);
      const [[key], gate] = [await keysOf('overtaken'), new Gate()];
      await untilAtRest(app, key);
      answers.set(key, { state: 'confirmed', toStaff: false, gate });
      await gate.reached;
      await outbox().fail(key);
      gate.open();

      await until(async () => expect((await rowOf(app, key)).state).toBe('confirmed'));
      expect([charges('overtaken'), await listedAs('overtaken')]).toEqual([1, ['contradicted']]);
    });

    it('is recorded for a call in line too', async () => {
      const call = (key: string) => app.post('/inline', { key, json: { id: 'inline' } });
      await outbox().confirm((await call('inline')).json.key, { reference: 'ch_inline' });

      expect(await listedAs('inline')).toEqual(['contradicted']);
      expect((await call('inline-2')).status).toBe(422);
      expect(await app.count('IdempotencyEntry', { businessId: 'inline' })).toBe(1);
    });
  });

  it.each([
    ['check', 'failed'],
    ['webhook', 'failed'],
    ['worker', 'confirmed'],
  ] as const)("leaves a person's confirmation that %s denies as %s", async (path, state) => {
    const id = `denied-${path}`;
    await pay(id, [{ fate: 'lost' }]);
    const key = await guess(id, 0, 'confirmed');
    await answer(path, id, key, 'failed');

    expect([(await rowOf(app, key)).state, await listedAs(id)]).toEqual([state, ['contradicted']]);
  });

  it('leaves nothing held', () => app.expectNothingHeld());
});
