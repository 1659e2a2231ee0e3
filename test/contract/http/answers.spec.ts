import { Controller, Header, HttpCode, Post, Redirect, Res, StreamableFile } from '@nestjs/common';
import { Idempotent, IdempotencyRecord } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { from, map } from 'rxjs';
import { describeEach, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  withOrders,
} from './orders.js';
import { takeOver } from './streams.js';

const BINARY = Buffer.from([0, 255, 254, 128, 10, 13]);

@Controller()
class AnswersController {
  constructor(private readonly orders: Orders) {}

  @Post('value')
  @Idempotent('value')
  value() {
    return { id: randomUUID() };
  }

  @Post('promise')
  @Idempotent('promise')
  async promise() {
    return { sku: await this.orders.place() };
  }

  @Post('observable')
  @Idempotent('observable')
  observable() {
    return from(this.orders.place()).pipe(map((sku) => ({ sku })));
  }

  @Post('text')
  @Idempotent('text')
  text() {
    return this.orders.place();
  }

  @Post('nothing')
  @Idempotent('nothing')
  async nothing() {
    await this.orders.place();
  }

  @Post('no-content')
  @HttpCode(204)
  @Idempotent('no-content')
  noContent() {
    return this.orders.place();
  }

  @Post('redirect')
  @Redirect('/orders', 303)
  @Idempotent('redirect')
  async redirect() {
    return { url: `/orders/${encodeURIComponent(await this.orders.place())}` };
  }

  @Idempotent('headers')
  @Post('headers')
  @HttpCode(202)
  @Header('Content-Type', 'text/csv')
  @Header('X-Receipt', (() => randomUUID()) as never)
  headers() {
    return this.orders.place();
  }

  @Post('binary')
  @Idempotent('binary')
  async binary() {
    await this.orders.place();
    return new StreamableFile(BINARY, { type: 'text/plain', disposition: 'attachment' });
  }

  @Post('file')
  @Idempotent('file')
  async file() {
    return new StreamableFile(Readable.from([BINARY, Buffer.from(await this.orders.place())]));
  }

  @Post('passthrough')
  @Idempotent('passthrough')
  async passthrough(@Res({ passthrough: true }) response) {
    response.header('Location', `/orders/${randomUUID()}`).header('Set-Cookie', 'session=secret');
    return { sku: await this.orders.place() };
  }

  @Post('send')
  @Idempotent('send')
  async send(@Res() response) {
    response.status(202).send({ sku: await this.orders.place() });
  }

  @Post('return-send')
  @Idempotent('return-send')
  async returnSend(@Res() response) {
    return response.status(202).send({ sku: await this.orders.place() });
  }

  @Post('send-later')
  @Idempotent('send-later')
  sendLater(@Res() response) {
    void this.orders.place().then((sku) => response.status(202).send({ sku }));
  }

  @Post('write')
  @Idempotent('write')
  async write(@Res() response) {
    const raw = takeOver(response);
    raw.writeHead(202, { 'Content-Type': 'text/plain', 'X-Tag': ['a', 'b'] });
    raw.flushHeaders();
    raw.write('c3a9', 'hex');
    const sku = await this.orders.place();
    await new Promise((resolve) => raw.end(sku, resolve));
  }

  @Post('raw')
  @Idempotent('raw')
  async raw(@Res() response) {
    const sku = await this.orders.place();
    (response.raw ?? response).writeHead(202, 'Queued', ['X-Tag', 'a']).end(sku);
  }

  @Post('pipe')
  @Idempotent('pipe')
  async pipe(@Res() response) {
    Readable.from([await this.orders.place(), BINARY]).pipe(takeOver(response));
  }

  @Post('pipeline')
  @Idempotent('pipeline')
  async pipeline(@Res() response) {
    await pipeline(Readable.from([await this.orders.place(), BINARY]), takeOver(response));
  }

  @Post('send-file')
  @Idempotent('send-file')
  async sendFile(@Res() response) {
    await this.orders.place();
    if (response.sendFile) response.sendFile(fileURLToPath(import.meta.url), { dotfiles: 'allow' });
    else response.send(Readable.from(['@nestjs/common']));
  }

  @Post('send-then-throw')
  @Idempotent('send-then-throw')
  async sendThenThrow(@Res() response) {
    response.status(202).send({ sku: await this.orders.place() });
    throw new Error('Too late to matter');
  }
}

describe.each([true, false])('with `ambient: %s`,', (ambient) => {
  describeEach(httpTargets, 'every way to answer', (target) => {
    const app = useApp(target, {
      ...withOrders,
      controllers: [AnswersController],
      idempotency: { ambient },
    });
    emptyOrdersBeforeEach(app);

    it.each([
      ['promise', 201, /^{"sku":"é-.{36}"}$/],
      ['observable', 201, /^{"sku":"é-.{36}"}$/],
      ['text', 201, /^é-.{36}$/],
      ['nothing', 201, /^$/],
      ['no-content', 204, /^$/],
      ['file', 201, /^\0.*é-.{36}$/s],
      ['send', 202, /^{"sku":"é-.{36}"}$/],
      ['return-send', 202, /^{"sku":"é-.{36}"}$/],
      ['send-later', 202, /^{"sku":"é-.{36}"}$/],
      ['send-then-throw', 202, /^{"sku":"é-.{36}"}$/],
      ['write', 202, /^éé-.{36}$/],
      ['raw', 202, /^é-.{36}$/],
      ['pipe', 201, /^é-.{36}\0/],
      ['pipeline', 201, /^é-.{36}\0/],
      ['send-file', 201, /@nestjs\/common/],
    ])('replays /%s', async (path, status, body) => {
      const first = await expectReplay(app, `/${path}`);

      expect(first.status).toBe(status);
      expect(first.text).toMatch(body);
      await app.expectNothingHeld();
    });

    it('replays a plain value', async () => {
      expect((await expectReplay(app, '/value', {}, 0)).json.id).toHaveLength(36);
    });

    it('replays a redirect', async () => {
      const first = await expectReplay(app, '/redirect');

      expect(first.status).toBe(303);
      expect(first.headers.location).toMatch(/^\/orders\/%C3%A9-/);
    });

    it('replays @HttpCode and @Header, also one that is computed', async () => {
      const first = await expectReplay(app, '/headers');

      expect(first.status).toBe(202);
      expect(first.headers['content-type']).toMatch(/^text\/csv/);
      expect(first.headers['x-receipt']).toBeDefined();
    });

    it('keeps bytes that are no text, whatever their type says', async () => {
      const first = await expectReplay(app, '/binary');

      expect(first.bytes).toEqual(BINARY);
      expect(first.headers['content-disposition']).toBe('attachment');
    });

    it('replays a cookie, and stores it so that it cannot be read', async () => {
      const first = await app.post('/passthrough', { key: 'cookie' });
      const retry = await app.post('/passthrough', { key: 'cookie' });

      expect(first.headers['set-cookie']).toEqual(['session=secret']);
      expect(retry.headers['set-cookie']).toEqual(['session=secret']);
      expect(retry.headers.location).toBe(first.headers.location);
      const stored = JSON.stringify(await app.dataSource.getRepository(IdempotencyRecord).find());
      expect(stored).not.toContain('secret');
      expect(await app.count(Order)).toBe(1);
    });
  });
});
