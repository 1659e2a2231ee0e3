import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { describeEach, Gate, isServer, targets, until } from '../../support/index.js';
import { Booking, Charge, DeskController, Payout, useDesk } from './desk.js';

const reason = 'Ticket 12: a=b & 100% sûr 😀';
const confirmed = { reason, confirmed: 'yes' };

describeEach(targets, "the console's actions", (target) => {
  const desk = useDesk(target);
  const { app } = desk;
  const sends = (key, provider = Charge) => app.nest.get(provider).sent.filter((it) => it === key);
  const intents = () => app.count('IdempotencyIntent');
  const completed = (key) => until(async () => (await desk.status(key)).state === 'completed');

  /** Two clicks at once and a late one, which must all get the same answer. */
  async function clicks(key: string, action: string, typed?: object) {
    const page = await desk.page(key);
    const replies = await Promise.all([page.press(action, typed), page.press(action, typed)]);
    replies.push(await page.press(action, typed));
    const [first, ...others] = replies.map(({ status, text }) => ({ status, text }));
    expect(others).toEqual([first, first]);
    return replies[0];
  }

  it('says what happened, what it means and what to do, and shows no body', async () => {
    const key = await desk.stick('told', 'charge', 'lost', { note: 'card-4242' });
    const { words, reply, actions } = await desk.page('told');

    expect(words).toContain('What happened We do not know yet whether the charge went through');
    expect(words).toContain('What it means for the customer They may have been charged.');
    expect(words).toContain('What to do next Ask the provider.');
    expect(words).toMatch(
      new RegExp(`Details for developers .* order-told .* 201 .* to the provider ${key}`),
    );
    expect(words).toMatch(/Timeline The request arrived.* sent to the payment provider/);
    expect(actions).toEqual(['check', 'retry', 'confirm', 'fail', 'authorize']);
    expect(reply.text).not.toContain('card-4242');
  });

  it('says that a held request is the repeat of one that was done', async () => {
    await desk.stick('repeat', 'charge', 'confirmed');
    await desk.hold('repeat', { effect: 'charge', fate: 'confirmed' });
    const { words } = await desk.page('repeat');

    expect(words).toContain('The charge went through. The same request came again, too late');
    expect(words).toContain('What to do next Tell the customer that it was done the first time');
  });

  it('lists an effect whose settled() has failed, and runs that alone again', async () => {
    await desk.order('booked', { effect: 'booking' });
    const key = (await desk.status('booked')).effects![1].key;
    await until(async () => (await desk.search({})).ids.includes('booked'));
    await until(() => app.logs.some(({ text }) => text.includes('"booking" keeps failing')));
    const page = await desk.page('booked');
    expect(page.words).toContain('failed to act on the outcome of “Booking”');
    await page.press('retry');

    await until(async () => !(await desk.search({})).ids.includes('booked'));
    expect([app.nest.get(Booking).calls, sends(key, Booking)]).toEqual([Array(4).fill(key), [key]]);
  });

  it('lets a held request run under its own key, unless the ledger has a run of it', async () => {
    const gap = { from: new Date(0), to: new Date(2000), by: 'on-call', reason };
    await app.nest.get(OperationLedger).declareGap(gap);
    const headers = { 'idempotency-first-sent': new Date(1000).toUTCString() };
    expect((await desk.order('lost', {}, { headers })).status).toBe(423);
    const reply = await clicks('lost', 'never_ran', { reason });
    const { words } = await desk.follow(reply);

    expect(words).toMatch(/What happened Someone found that our app never carried it out/);
    expect(words).not.toContain('The request arrived');
    expect((await desk.order('lost', {}, { headers })).status).toBe(201);
    expect((await desk.page('lost')).words).toMatch(
      /sam let the customer send it again.* Our app ran the request/,
    );
    await desk.hold('ran');
    expect((await desk.page('ran')).actions).not.toContain('never_ran');
  });

  it('checks with the authority, and sends nothing', async () => {
    const key = await desk.stick('check');
    app.nest.get(Charge).lookups.set(key, { state: 'confirmed', reference: 'ch_found' });
    const reply = await clicks('check', 'check');

    expect((await desk.follow(reply)).words).toContain('says that it went through');
    expect((await desk.status('check')).effects![1].reference).toBe('ch_found');
    expect(await desk.decisions('check')).toMatchObject([{ kind: 'effect_checked', by: 'sam' }]);
    expect(sends(key)).toHaveLength(1);
  });

  it('retries once, under the same key', async () => {
    const key = await desk.stick('retry');
    expect((await clicks('retry', 'retry')).status).toBe(303);
    await completed('retry');

    expect(sends(key)).toHaveLength(2);
    expect(await desk.decisions('retry')).toMatchObject([{ kind: 'effect_retried', by: 'sam' }]);
  });

  it('offers no retry where the provider would not recognize it', async () => {
    const key = await desk.stick('payout', 'payout');
    const page = await desk.page('payout');

    expect(page.actions).not.toContain('retry');
    expect(sends(key, Payout)).toHaveLength(1);
  });

  it("refuses a retry from a page that has outlived the provider's window", async () => {
    const id = await desk.stick('aged');
    const page = await desk.page('aged');
    await app.dataSource.getRepository('IdempotencyEffect').update({ id }, { firstSentAt: 1000 });
    const reply = await page.press('retry');

    expect([reply.status, reply.text]).toEqual([409, expect.stringContaining('sent again safely')]);
    expect((await desk.page('aged')).actions).not.toContain('retry');
    expect(await desk.decisions('aged')).toEqual([]);
  });

  it.each([
    ['confirm', 'effect_confirmed', { state: 'confirmed', reference: 'ch_confirm' }],
    ['fail', 'effect_failed', { state: 'failed' }],
  ])('settles an effect with "%s"', async (action, kind, effect) => {
    await desk.stick(action);
    await clicks(action, action, { reason, reference: ` ch_${action} `, override: 'yes' });

    expect((await desk.status(action)).effects![1]).toMatchObject(effect);
    expect((await desk.decisions(action)).at(-1)).toMatchObject({ kind, by: 'sam', reason });
  });

  it.each([
    ['happened', 'happened'],
    ['dismiss', 'dismissed'],
  ])('closes a hold with "%s", which leaves the list', async (action, kind) => {
    await desk.hold(action);
    expect((await desk.page(action)).words).not.toContain('Receipt, if there is one');
    await clicks(action, action, { reason });

    expect(await desk.decisions(action)).toMatchObject([{ kind, by: 'sam', reason }]);
    expect((await desk.page(action)).words).toMatch(new RegExp(`Timeline .* sam .*\\. ${reason}`));
    expect((await desk.open('/console')).ids).not.toContain(action);
  });

  it('keeps the reference that a review found, and says whose word it is', async () => {
    const headers = { 'idempotency-first-sent': new Date(1000).toUTCString() };
    await desk.order('ancient', {}, { headers });
    expect((await desk.page('ancient')).words).toContain('Receipt, if there is one');
    await clicks('ancient', 'happened', { reason, reference: 'order-9' });

    expect((await desk.search({ q: 'order-9' })).ids).toEqual(['ancient']);
    expect((await desk.page('ancient')).words).toContain('It was closed as done');
  });

  it('issues one intent, which permits one new operation', async () => {
    await desk.hold('again');
    const before = await intents();
    const reply = await clicks('again', 'authorize', confirmed);
    const headers = { 'idempotency-intent': /<code>(\w{48})</.exec(reply.text)![1] };

    expect(await intents()).toBe(before + 1);
    expect(await desk.decisions('again')).toMatchObject([
      { kind: 'authorized', by: 'sam', reason },
    ]);
    expect((await desk.order('again-2', { id: 'again' }, { headers })).status).toBe(201);
    expect((await desk.order('again-3', { id: 'again' }, { headers })).status).toBe(422);
    expect((await desk.page('again')).words).toContain('It led to a new try');
  });

  it('decides nothing without a reason, a confirmation or a whole form', async () => {
    await desk.hold('bare');
    const page = await desk.page('bare');
    for (const [action, typed, message] of [
      ['dismiss', { reason: ' \t' }, 'kept with its reason'],
      ['happened', { reason: 'x'.repeat(2001) }, 'up to 2,000'],
      ['happened', { reason, reference: 'x'.repeat(256) }, 'at most 255'],
      ['authorize', { confirmed: 'yes' }, 'kept with its reason'],
      ['authorize', { reason }, 'Confirm that'],
      ['dismiss', { reason, revision: '' }, 'did not arrive whole'],
    ] as const) {
      const reply = await page.press(action, typed);
      expect([reply.status, reply.text]).toEqual([400, expect.stringContaining(message)]);
    }
    expect(await desk.decisions('bare')).toEqual([]);
  });

  it('refuses a decision after another one, even if it only differs in author or reason', async () => {
    await desk.hold('rivals');
    const page = await desk.page('rivals');
    await page.press('dismiss', { reason });

    for (const reply of [
      await page.press('authorize', confirmed),
      await page.press('dismiss', { reason }, { cookie: 'staff=kim' }),
      await page.press('dismiss', { reason: 'Another' }),
    ]) {
      expect([reply.status, reply.text]).toEqual([409, expect.stringContaining('has changed')]);
    }
    expect(await desk.decisions('rivals')).toHaveLength(1);
  });

  it.each(['dispatcher', 'webhook'])(
    'refuses a decision once the %s has confirmed the effect',
    async (key) => {
      const id = await desk.stick(key);
      const page = await desk.page(key);
      if (key === 'webhook') await app.nest.get(EffectOutbox).confirm(id);
      else
        await app.dataSource
          .getRepository('IdempotencyEffect')
          .update({ id }, { tries: 0, dueAt: 0 });
      await completed(key);

      for (const action of ['authorize', 'confirm', 'fail', 'retry', 'check']) {
        expect([action, (await page.press(action, confirmed)).status]).toEqual([action, 409]);
      }
      expect(await desk.decisions(key)).toEqual([]);
    },
  );

  // On SQLite the page would wait for the attempt, which has the only connection.
  if (isServer(target.database)) {
    it('offers nothing while an attempt runs', async () => {
      const gate = (app.nest.get(DeskController).gate = new Gate());
      const refund = app.post('/refunds', { key: 'running' });
      await gate.reached;
      const during = await desk.page('running').finally(() => gate.open());
      await refund;

      expect([during.actions, during.words]).toEqual([[], expect.stringContaining('In progress')]);
      await until(async () => (await desk.page('running')).actions.includes('confirm'));
    });
  }

  it('leaves nothing held', () => app.expectNothingHeld());
});
