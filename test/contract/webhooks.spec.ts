import {
  Body,
  ConflictException,
  Controller,
  Inject,
  NotFoundException,
  Post,
  Res,
} from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { IdempotencyRecord, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import { databases, describeEach, platforms, useApp } from '../support/index.js';

@Entity()
class Invoice {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') job: string;
}

@Controller()
class WebhooksController {
  failing = false;

  constructor(
    @InjectRepository(Invoice) private readonly invoices: Repository<Invoice>,
    @Inject(IdempotencyService) private readonly idempotency: IdempotencyService,
  ) {}

  @Post('hook')
  @Idempotent('hook', { key: (request) => request.body.id, required: true })
  async hook(@Body('id') job: string) {
    const invoice = await this.invoices.save({ job });
    if (this.failing) throw new ConflictException('Not yet');
    return invoice;
  }

  @Post('delivered')
  @Idempotent('delivered', { header: 'webhook-id' })
  async delivered(@Body() { job, how }, @Res({ passthrough: true }) response) {
    if (!this.failing) return this.invoices.save({ job });
    if (how === 'thrown') throw new NotFoundException();
    response.status(404);
  }

  @Post('recorded')
  @Idempotent('recorded', { header: 'webhook-id', record: (status) => status === 404 })
  recorded() {
    throw new NotFoundException();
  }

  @Post('snowflake')
  @Idempotent('snowflake', { key: ({ body }) => String(body.id) })
  snowflake() {
    return this.invoices.save({ job: 'snowflake' });
  }

  @Post('invoice')
  @Idempotent('invoice', { ledger: { id: ({ body }) => `invoice-${body.lines[0].id}` } })
  invoice() {
    return this.invoices.save({ job: 'invoice' });
  }

  @Post('manual')
  manual(@Body() input: object) {
    return this.idempotency.run({ account: 'a', operation: 'manual', key: 'k', input }, () => ({}));
  }
}

describeEach(platforms, 'a webhook', (platform) => {
  const app = useApp(
    { database: databases[0], platform },
    {
      entities: [Invoice],
      controllers: [WebhooksController],
      // A default that was written for routes must not blind run() to its input.
      idempotency: { fingerprint: (request) => request.body },
    },
  );

  it('takes its key from the event and ignores the header', async () => {
    const first = await app.post('/hook', { key: 'one', json: { id: 'evt:1.a' } });
    const retry = await app.post('/hook', { key: 'two', json: { id: 'evt:1.a' } });
    expect([retry.replayed, retry.text]).toEqual([true, first.text]);
    expect(await app.count(Invoice, { job: 'evt:1.a' })).toBe(1);
  });

  it('does not record a thrown error, since the sender cannot change its key', async () => {
    const records = await app.count(IdempotencyRecord);
    app.nest.get(WebhooksController).failing = true;
    expect((await app.post('/hook', { json: { id: 'early' } })).status).toBe(409);
    expect(await app.count(IdempotencyRecord)).toBe(records);

    app.nest.get(WebhooksController).failing = false;
    expect((await app.post('/hook', { json: { id: 'early' } })).status).toBe(201);
    expect(await app.count(Invoice, { job: 'early' })).toBe(1);
  });

  it.each(['thrown', 'set'])('runs again after an early 404 that was %s', async (how) => {
    const send = () =>
      app.post('/delivered', { headers: { 'webhook-id': how }, json: { job: how, how } });
    app.nest.get(WebhooksController).failing = true;
    const early = await send();
    app.nest.get(WebhooksController).failing = false;
    const [again, third] = [await send(), await send()];

    expect([early.status, again.status, third.replayed]).toEqual([404, 201, true]);
    expect(await app.count(Invoice, { job: how })).toBe(1);
  });

  it('replays an error that `record` accepts', async () => {
    const send = () => app.post('/recorded', { headers: { 'webhook-id': 'a' } });

    expect([(await send()).replayed, (await send()).replayed]).toEqual([false, true]);
  });

  it.each([
    [{}, 'idempotency_key_required'],
    [{ id: { nested: 1 } }, 'invalid_idempotency_key'],
  ])('refuses the event %j', async (json, code) => {
    expect((await app.post('/hook', { json })).json).toMatchObject({ status: 400, code });
  });

  it('answers a refusal of run() in a plain route with a problem', async () => {
    await app.post('/manual', { json: { n: 1 } });
    const reply = await app.post('/manual', { json: { n: 2 } });
    expect(reply.json).toMatchObject({ status: 422, code: 'idempotency_key_reused' });
  });
});

describeEach(platforms, 'an id past 2^53', (platform) => {
  const IDS = ['7300000000000000000', '7300000000000000001', '7300000000000000002'];
  const useShop = (rawBody: boolean) => {
    const app = useApp(
      { database: databases[0], platform },
      { entities: [Invoice], controllers: [WebhooksController], nest: { rawBody } },
    );
    const headers = { 'content-type': 'application/json' };
    const send = (path: string, body: string, key?: string) =>
      app.post(path, { key, body, headers });
    return { app, send };
  };

  describe('that JSON has rounded', () => {
    const { app, send } = useShop(false);

    it('is refused as a key and as a business id, but harms no other key', async () => {
      const asKey = await send('/snowflake', `{"id":${IDS[1]}}`);
      const asBusinessId = await send('/invoice', `{"lines":[{"id":${IDS[1]}}]}`, 'k');

      expect([asKey.json.code, asBusinessId.json.code]).toEqual([
        'invalid_idempotency_key',
        'idempotency_business_id_invalid',
      ]);
      expect(asKey.json.detail).toMatch(/rounded.*as a string.*rawBody/);
      expect((await send('/snowflake', `{"id":7,"shop":${IDS[1]}}`)).status).toBe(201);
      expect(await app.count(Invoice)).toBe(1);
    });
  });

  describe("in a job's input", () => {
    const { app } = useShop(false);

    it('is refused as a business id', async () => {
      const ledger = { id: ({ id }) => `invoice-${id}` };
      const input = JSON.parse(`{"id":${IDS[1]}}`);
      const job = { account: 'a', operation: 'issue', key: 'k', input, ledger };
      const issue = () => app.dataSource.getRepository(Invoice).save({ job: 'issue' });

      await expect(app.nest.get(IdempotencyService).run(job, issue)).rejects.toMatchObject({
        code: 'idempotency_business_id_invalid',
      });
      expect(await app.count(Invoice)).toBe(0);
    });
  });

  describe('whose text the app keeps', () => {
    const { app, send } = useShop(true);

    it('is read exactly', async () => {
      for (const [position, id] of [...IDS, ...IDS].entries()) {
        const event = await send('/snowflake', `{"id":${id}}`);
        const invoice = await send('/invoice', `{"lines":[{"id":${id}}]}`, `k${position}`);

        expect([event.status, event.replayed]).toEqual([201, position >= IDS.length]);
        expect(invoice.status).toBe(position < IDS.length ? 201 : 422);
      }
      expect(await app.count(Invoice)).toBe(2 * IDS.length);
    });
  });
});
