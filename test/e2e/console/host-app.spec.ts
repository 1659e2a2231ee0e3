import { type INestApplication, ValidationPipe, VersioningType } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { map } from 'rxjs';
import { CONSOLE, useDesk } from '../../contract/console/desk.js';
import { describeEach, platforms } from '../../support/index.js';

function decorate(nest: INestApplication) {
  nest.setGlobalPrefix('api');
  nest.enableVersioning({ type: VersioningType.HEADER, header: 'version' });
  nest.useGlobalInterceptors({
    intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))),
  });
  nest.useGlobalPipes(
    new ValidationPipe({
      transform: true,
      whitelist: true,
      forbidNonWhitelisted: true,
      validateCustomDecorators: true,
    }),
  );
  nest.use((_request, response, next) => {
    response.setHeader('Content-Security-Policy', "default-src 'self'");
    response.setHeader('Referrer-Policy', 'no-referrer');
    response.setHeader('X-Frame-Options', 'SAMEORIGIN');
    next();
  });
}

async function expectDismissal(desk: ReturnType<typeof useDesk>, call?: object) {
  await desk.order(
    'k',
    {},
    { headers: { 'idempotency-first-sent': new Date(1000).toUTCString() }, ...call },
  );
  const reply = await (await desk.page('k')).press('dismiss', { reason: 'Pedido erróneo' });

  expect((await desk.follow(reply)).words).toContain('Closed. The request');
  expect(await desk.decisions('k')).toMatchObject([{ by: 'sam', reason: 'Pedido erróneo' }]);
}

describeEach(platforms, 'the console in an app', (platform) => {
  const target = { database: 'sqljs', platform } as const;

  describe('with a prefix, versions, an envelope, validation and security headers', () => {
    const idempotency = { console: CONSOLE, routes: { path: 'idempotency', guards: [] } };
    const desk = useDesk(target, { idempotency, configure: decorate }, '/api');

    it('takes a decision', () => expectDismissal(desk));

    it("sends its own policies, and keeps the app's other headers", async () => {
      expect((await desk.open('/api/console')).reply.headers).toMatchObject({
        'content-type': 'text/html; charset=utf-8',
        'content-security-policy': expect.stringMatching(/^default-src 'none'/),
        'referrer-policy': 'same-origin',
        'x-frame-options': 'SAMEORIGIN',
      });
    });

    it('stays out of the OpenAPI document', () => {
      const { paths } = SwaggerModule.createDocument(desk.app.nest, new DocumentBuilder().build());

      expect(Object.keys(paths)).toContain('/api/idempotency/contract');
      expect(Object.keys(paths).filter((path) => path.includes('console'))).toEqual([]);
    });
  });

  describe('that parses only JSON', () => {
    const desk = useDesk(target, {
      nest: { bodyParser: false },
      configure: (nest) => platform === 'express' && nest['useBodyParser']('json'),
    });

    it('takes a decision', () => expectDismissal(desk));
  });

  describe('that parses text itself', () => {
    const desk = useDesk(target, {
      nest: { rawBody: true },
      configure: (nest) => platform === 'express' && nest['useBodyParser']('text'),
    });

    it('takes a decision', () => expectDismissal(desk));
  });

  describe('at its root', () => {
    const desk = useDesk(target, { idempotency: { console: { ...CONSOLE, path: '/' } } });

    it('links to its own host', async () => {
      await desk.hold('k');

      expect((await desk.open('/')).rows).toEqual([expect.stringMatching(/^\/operations\//)]);
    });
  });
});
