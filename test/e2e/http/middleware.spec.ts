import compress from '@fastify/compress';
import view from '@fastify/view';
import { ClassSerializerInterceptor, Controller, Post, Render, Res } from '@nestjs/common';
import { APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { Exclude } from 'class-transformer';
import compression from 'compression';
import ejs from 'ejs';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  withOrders,
} from '../../contract/http/orders.js';
import { describeEach, useApp } from '../../support/index.js';

const views = mkdtempSync(join(tmpdir(), 'views-'));
writeFileSync(join(views, 'receipt.ejs'), '<p><%= sku %></p>');
afterAll(() => rmSync(views, { recursive: true }));

class Receipt {
  @Exclude() card = '4242-secret';
  constructor(readonly sku: string) {}
}

@Controller()
class ReceiptsController {
  constructor(private readonly orders: Orders) {}

  @Post('receipt')
  @Idempotent('receipt')
  async receipt() {
    return new Receipt(await this.orders.place());
  }

  @Post('long')
  @Idempotent('long')
  async long() {
    return { sku: (await this.orders.place()).repeat(100) };
  }

  @Post('sent')
  @Idempotent('sent')
  async sent(@Res() response) {
    response.send(await this.long());
  }

  @Post('page')
  @Render('receipt.ejs')
  @Idempotent('page')
  async page() {
    return { sku: await this.orders.place() };
  }
}

describeEach(httpTargets, 'behind compression and CORS', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [ReceiptsController],
    async configure(nest) {
      nest.enableCors({ origin: true });
      if (target.platform === 'express') {
        nest.use(compression()).setBaseViewsDir(views).engine('ejs', ejs.renderFile);
      } else {
        await nest.register(compress);
        // Not setViewEngine: on Nest 12.0 it registers the plugin while the app is already booting.
        await nest.register(view, { engine: { ejs }, templates: views });
      }
    },
  });
  emptyOrdersBeforeEach(app);

  it.each(['/long', '/sent'])(
    'encodes %s anew for each request, for its own origin',
    async (path) => {
      const send = (encoding: string) =>
        app.post(path, {
          key: 'k',
          headers: { 'accept-encoding': encoding, origin: `https://${encoding}.example` },
        });
      const [gzip, identity, br] = [await send('gzip'), await send('identity'), await send('br')];

      expect(gunzipSync(gzip.bytes)).toEqual(identity.bytes);
      expect(brotliDecompressSync(br.bytes)).toEqual(identity.bytes);
      expect(identity.headers['content-encoding']).toBeUndefined();
      expect(br.headers['access-control-allow-origin']).toBe('https://br.example');
      expect(br.headers.vary).toBe(gzip.headers.vary);
      expect(await app.count(Order)).toBe(1);
    },
  );

  it('replays a rendered page', async () => {
    const first = await expectReplay(app, '/page');

    expect(first.text).toMatch(/^<p>é-.{36}<\/p>$/);
    expect(first.headers['content-type']).toMatch(/^text\/html/);
  });
});

describe.each(['provider', 'useGlobalInterceptors'])('a serializer registered by %s', (how) => {
  describeEach(httpTargets, 'an @Exclude field', (target) => {
    const provider = { provide: APP_INTERCEPTOR, useClass: ClassSerializerInterceptor };
    const app = useApp(target, {
      ...withOrders,
      controllers: [ReceiptsController],
      providers: how === 'provider' ? [Orders, provider] : [Orders],
      configure: (nest) =>
        how === 'provider' ||
        nest.useGlobalInterceptors(new ClassSerializerInterceptor(new Reflector())),
    });

    it('reaches neither the answer nor its replay', async () => {
      expect(Object.keys((await expectReplay(app, '/receipt')).json)).toEqual(['sku']);
    });
  });
});

describe.each(['before', 'after'])("Fastify's onSend hook, added %s the module's", (when) => {
  describeEach(
    httpTargets.filter(({ platform }) => platform === 'fastify'),
    'a hook',
    (target) => {
      const app = useApp(target, {
        ...withOrders,
        controllers: [ReceiptsController],
        async configure(nest) {
          // A testing module adds its hooks as it is initialized; a real app has them from the start.
          if (when === 'after') await nest.init();
          nest
            .getHttpAdapter()
            .getInstance()
            .addHook('onSend', async (request, reply, payload) => {
              await Promise.resolve();
              if (request.headers['x-fail'] && reply.statusCode < 500)
                throw new Error('The hook failed');
              reply.header('set-cookie', `visit=${randomUUID()}`);
              return typeof payload === 'string' ? `{"data":${payload}}` : payload;
            });
        },
      });
      emptyOrdersBeforeEach(app);

      it.each(['/long', '/sent'])('is applied once to %s', async (path) => {
        expect(Object.keys((await expectReplay(app, path)).json.data)).toEqual(['sku']);
      });

      it('sets its cookie for each request', async () => {
        const first = await app.post('/long', { key: 'cookie' });
        const retry = await app.post('/long', { key: 'cookie' });

        expect(String(retry.headers['set-cookie'])).toMatch(/^visit=.{36}$/);
        expect(retry.headers['set-cookie']).not.toEqual(first.headers['set-cookie']);
      });

      it('fails with an answer, and the retry gets one result', async () => {
        const failed = await app.post('/long', { key: 'fail', headers: { 'x-fail': '1' } });
        const retry = await app.post('/long', { key: 'fail' });

        expect([failed.status, retry.status, retry.replayed]).toEqual([500, 201, when === 'after']);
        expect(await app.count(Order)).toBe(1);
      });
    },
  );
});
