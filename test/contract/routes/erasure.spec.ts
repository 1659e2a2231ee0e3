import { Body, Controller, Inject, Post } from '@nestjs/common';
import {
  EffectHandler,
  EffectOutbox,
  EffectRefusedError,
  IdempotencyService,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { databases, describeEach, until, useApp } from '../../support/index.js';

@EffectHandler('mail', { authority: 'mailer', window: 0, backoff: { initial: 10, max: 10 } })
class Mail {
  deliver({ payload }) {
    if (payload.kind === 'refused') throw new EffectRefusedError(`No such box: ${payload.to}`);
    // With no window, an unknown outcome waits for a person.
    throw new Error('The connection broke');
  }
}

@Controller()
class Letters {
  constructor(@Inject(EffectOutbox) private readonly effects: EffectOutbox) {}

  @Post('letters')
  @Idempotent({ ledger: { describe: ({ body }) => `Letters to ${body.to}` } })
  async write(@Body() { to }) {
    await this.effects.enqueue('mail', { to, kind: 'refused' });
    await this.effects.enqueue('mail', { to, kind: 'lost' });
    // No handler takes it in this app, so it stays to be sent.
    await this.effects.enqueue('fax', { kind: 'waiting' });
    return { to };
  }
}

describeEach(databases, 'eraseResponses', (database) => {
  const app = useApp(
    { database },
    { controllers: [Letters], providers: [Mail], idempotency: { dispatch: { interval: 20 } } },
  );
  const effects = () =>
    app.dataSource.createQueryBuilder('IdempotencyEffect', 'effect').addSelect('effect.payload');
  const dump = async () =>
    JSON.stringify([
      await effects().getMany(),
      await app.dataSource.getRepository('IdempotencyEntry').find(),
      await app.dataSource.getRepository('IdempotencyDecision').find(),
    ]);

  it.each([
    ['alice', 'alice'],
    ['anonymous', null],
  ])('erases all of %s but a payload that is still to be sent', async (name, account) => {
    const [gone, kept] = [randomUUID(), randomUUID()];
    const write = () => app.post('/letters', { account, key: gone, json: { to: gone } });
    await write();
    await app.post('/letters', { account: 'bob', key: kept, json: { to: kept } });
    await until(async () => {
      const mails = await effects().where({ name: 'mail' }).getMany();
      return mails.every(({ dueAt }) => dueAt === null);
    });
    const ledger = app.nest.get(OperationLedger);
    const operation = 'POST /letters';
    const own = { account: name, operation, key: gone };
    await ledger.authorize({ ...own, by: 'sam', reason: `${gone} asked` });
    await ledger.authorize({ account: 'bob', operation, key: kept, by: 'sam', reason: kept });
    const rows = await effects().getCount();
    const mentions = async (text: string) => (await dump()).split(text).length - 1;
    // In a title, the provider's reason, a person's reason and the payload that waits for a person.
    expect(await mentions(gone)).toBe(4);

    const result = await app.nest.get(IdempotencyService).eraseResponses(name);

    expect(result).toEqual({ erased: 1, left: 1 });
    expect([await mentions(gone), await mentions(kept)]).toEqual([0, 4]);
    expect(await ledger.decisions(own)).toMatchObject([{ kind: 'authorized', by: 'sam' }]);
    expect((await write()).json.code).toBe('idempotency_key_expired');
    expect(await effects().getCount()).toBe(rows);
  });
});
