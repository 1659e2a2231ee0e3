import { Body, Controller, Delete, HttpException, Inject, Post } from '@nestjs/common';
import { EffectOutbox, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { databases, describeEach, sqljsOnly, until, useApp } from '../../support/index.js';
import { statusOf } from './checkout.js';
import { scripted } from './scripted.js';

const undone = new Error('Undone.');

@Controller()
class AccountsController {
  constructor(
    @Inject(EffectOutbox) private readonly effects: EffectOutbox,
    @Inject(DataSource) private readonly dataSource: DataSource,
  ) {}

  @Delete('account')
  async remove() {
    await this.effects.enqueue('mail', 'goodbye');
  }

  @Post('invitations')
  async invite(@Body() { status }) {
    await this.effects.enqueue('mail', 'invitation');
    if (status >= 400) throw new HttpException('Only one was invited.', status);
  }

  @Post('import')
  @Idempotent('import', { ambient: false })
  async import(@Body() { name }) {
    await this.dataSource.transaction((manager) =>
      this.effects.enqueue('mail', `${name} with its manager`, { manager }),
    );
    await this.effects.enqueue('mail', `${name} with the record`);
    if (name === 'broken') throw undone;
  }
}

describeEach(databases, 'enqueue()', (database) => {
  const sent: string[] = [];
  const app = useApp(
    { database },
    {
      controllers: [AccountsController],
      providers: [scripted('mail', { deliver: (mail) => sent.push(mail) })],
      idempotency: { everyRoute: true, dispatch: { interval: 50 } },
    },
  );
  const enqueue = (mail: unknown, options = {}, name = 'mail') =>
    app.nest.get(EffectOutbox).enqueue(name, mail, options);
  const run = (key: string, work: () => unknown) =>
    app.nest
      .get(IdempotencyService)
      .run({ operation: 'job', account: 'alice', key, ledger: true }, work);
  let stored = 0;
  beforeEach(async () => {
    sent.length = 0;
    stored = await app.count('IdempotencyEffect');
  });

  async function expectOnly(...mails: string[]) {
    expect(await app.count('IdempotencyEffect')).toBe(stored + mails.length);
    await until(() => expect(sent.sort()).toEqual(mails.sort()));
  }

  it('commits by itself in a route that has no attempt', async () => {
    expect((await app.request('DELETE', '/account')).status).toBe(200);
    await enqueue('by a manager with no transaction', { manager: app.dataSource.manager });
    await expectOnly('goodbye', 'by a manager with no transaction');
  });

  it.each([201, 400, 500])(
    'commits at once under everyRoute, with a key as without, before a %i',
    async (status) => {
      const invite = (key?: string) => app.post('/invitations', { key, json: { status } });
      const replies = [await invite(), await invite(`k${status}`), await invite(`k${status}`)];
      expect(replies.map((reply) => reply.status)).toEqual([status, status, status]);
      await expectOnly('invitation', 'invitation');
    },
  );

  it('does not wait for a transaction whose manager it was not given', async () => {
    await app.dataSource.transaction(async (manager) => {
      await manager.query('SELECT 1');
      await enqueue('beside');
    });
    await expectOnly('beside');
  });

  it("commits or rolls back with the app's own transaction", async () => {
    const failing = app.dataSource.transaction(async (manager) => {
      await enqueue('undone', { manager, sequence: 1 });
      throw undone;
    });
    await expect(failing).rejects.toBe(undone);
    await app.dataSource.transaction((manager) => enqueue('kept', { manager, sequence: 1 }));
    await expectOnly('kept');
  });

  it("joins the attempt, and its ledger entry, through a manager that is the attempt's", async () => {
    await run('joined', async () => {
      await app.dataSource.transaction((manager) => enqueue('inner', { manager }));
      await enqueue('default', { manager: app.dataSource.manager });
      const failing = app.dataSource.transaction(async (manager) => {
        await enqueue('undone', { manager });
        throw undone;
      });
      await expect(failing).rejects.toBe(undone);
    });
    const failing = run('failed', async () => {
      await app.dataSource.transaction((manager) => enqueue('undone', { manager }));
      throw undone;
    });
    await expect(failing).rejects.toBe(undone);

    await expectOnly('inner', 'default');
    expect((await statusOf(app, 'joined', 'job')).effects).toHaveLength(3);
  });

  it('follows its manager under ambient: false, and otherwise the record', async () => {
    expect((await app.post('/import', { key: 'a', json: { name: 'sound' } })).status).toBe(201);
    const broken = () => app.post('/import', { key: 'b', json: { name: 'broken' } });
    expect([(await broken()).status, (await broken()).status]).toEqual([500, 500]);
    await expectOnly('sound with its manager', 'sound with the record', 'broken with its manager');
  });

  it("refuses a manager that is not its data source's", async () => {
    const { manager: foreign } = new DataSource(app.dataSource.options);
    for (const manager of [foreign, null, {}]) {
      await expect(enqueue('never', { manager })).rejects.toThrow('"manager" of effect "mail"');
    }
    await expectOnly();
  });

  it('stores thousands of small effects, and more bytes than one statement can hold', async () => {
    await run('many', async () => {
      for (let count = 0; count < 2000; count++) await enqueue(count, {}, 'elsewhere');
      for (let count = 0; count < 70; count++) await enqueue('x'.repeat(250_000), {}, 'elsewhere');
    });
    expect(await app.count('IdempotencyEffect')).toBe(stored + 2070);
  });
});

describeEach(sqljsOnly, 'the effects of one attempt', (database) => {
  const app = useApp({ database }, {});

  it.each([
    [250_000, 268],
    [1, 50_000],
  ])('are refused past the limit, with none stored: %i bytes each', async (bytes, limit) => {
    const payload = 'x'.repeat(bytes);
    let count = 0;
    const job = { operation: 'job', account: 'alice', key: `k${bytes}` };
    const done = app.nest.get(IdempotencyService).run(job, async () => {
      for (; count <= limit; count++) await app.nest.get(EffectOutbox).enqueue('mail', payload);
    });

    await expect(done).rejects.toMatchObject({
      name: 'RangeError',
      message: expect.stringContaining('50000 effects, whose payloads total 64 MiB'),
    });
    expect([count, await app.count('IdempotencyEffect')]).toEqual([limit, 0]);
  });
});
