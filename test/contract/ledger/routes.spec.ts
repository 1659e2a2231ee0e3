import {
  type CanActivate,
  type ExecutionContext,
  Inject,
  Injectable,
  Module,
  VersioningType,
} from '@nestjs/common';
import { APP_INTERCEPTOR, REQUEST } from '@nestjs/core';
import { IdempotencyModule } from 'nestjs-typeorm-idempotency';
import { map } from 'rxjs';
import { databases, describeEach, platforms, startApp, useApp } from '../../support/index.js';
import { DAY, shipmentsOptions, expire, gist, statusOf } from './shipments-fixture.js';

const [database] = databases;
const call = { key: 'k', json: { order: 'o1' } };

@Injectable()
class BadgeGuard implements CanActivate {
  constructor(@Inject('badge') private readonly badge: string) {}

  canActivate(context: ExecutionContext) {
    return context.switchToHttp().getRequest().headers['x-badge'] === this.badge;
  }
}

/** Request-scoped, through its dependency. */
@Injectable()
class TenantGuard implements CanActivate {
  constructor(@Inject(REQUEST) private readonly request) {}

  canActivate() {
    return this.request.headers['x-tenant'] !== 'closed';
  }
}

class UnlistedGuard implements CanActivate {
  canActivate(context: ExecutionContext) {
    return !context.switchToHttp().getRequest().headers['x-banned'];
  }
}

@Module({ providers: [BadgeGuard, TenantGuard, { provide: 'badge', useValue: 'blue' }] })
class SecurityModule {}

describeEach(platforms, 'the routes', (platform) => {
  describe('of a plain app', () => {
    const app = useApp({ database, platform }, shipmentsOptions());

    it('publish each contract as its options have it', async () => {
      const { operations } = (await app.get('/idempotency/contract', { account: null })).json;

      expect(operations.lifelong).toEqual({
        scope: ['account', 'operation'],
        keyRequired: true,
        window: { startsAt: 'commit', duration: DAY },
        fingerprint: ['method', 'params', 'query', 'body', 'files'],
        recordedErrors: [
          [400, 400],
          [402, 402],
          [404, 407],
          [409, 424],
          [426, 428],
          [430, 499],
        ],
        ambient: true,
        spentKey: {
          recordedErrors: [[400, 599]],
          unanswered: { status: 500, code: 'idempotency_interrupted' },
        },
        concurrent: { status: 409, code: 'idempotency_key_in_progress' },
        afterWindow: 'reconcile',
        retention: { startsAt: 'release', duration: 30 * DAY },
        businessId: true,
        external: null,
      });
      expect(operations.execute).toMatchObject({ afterWindow: 'execute', retention: null });
      expect(operations.selective).toMatchObject({
        afterWindow: 'reject',
        retention: { startsAt: 'acceptance', duration: 400 * DAY },
        fingerprint: expect.arrayContaining(['selection']),
      });
    });

    it.each(['reject', 'hold'])(
      'are linked from a late problem under %s, for the longest key',
      async (policy) => {
        const key = 'K'.repeat(255);
        await app.post(`/${policy}`, { key, json: {} });
        await expire(app, policy, key);
        const { statusUrl } = (await app.post(`/${policy}`, { key, json: {} })).json;
        const status = await app.get(statusUrl);

        expect(statusUrl).toBe(`/idempotency/operations/${policy}/${key}`);
        expect(status.json).toMatchObject({ operation: policy, responseStatus: 201 });
        expect(status.headers['cache-control']).toBe('no-store');
      },
    );

    it('take a key in quotes, as its header does', async () => {
      await app.post('/execute', { ...call, key: '"quoted"' });

      expect((await statusOf(app, 'execute', '%22quoted%22')).state).toBe('completed');
    });

    it('vouch for nothing about an operation that they do not know', async () => {
      expect(await statusOf(app, 'misspelt', 'k')).toEqual({
        operation: 'misspelt',
        state: 'not_found',
      });
    });

    it('need an account and a key', async () => {
      const path = '/idempotency/operations/reject';

      expect(gist(await app.get(`${path}/k`, { account: null }))).toBe('400 account_required');
      expect(gist(await app.get(`${path}/${'k'.repeat(256)}`))).toBe('400 invalid_key');
      expect(gist(await app.get(`${path}/a%00`))).toBe('400 invalid_key');
    });
  });

  describe('of an app with async options, guards, a prefix, versions and an envelope', () => {
    const routes = { path: '/keys/', guards: [BadgeGuard, TenantGuard, UnlistedGuard] };
    const envelope = { intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) };
    const app = useApp(
      { database, platform },
      shipmentsOptions({
        idempotency: false,
        imports: [
          SecurityModule,
          IdempotencyModule.forRootAsync({ useFactory: async () => ({ routes }) }),
        ],
        providers: [{ provide: APP_INTERCEPTOR, useValue: envelope }],
        configure: (nest) =>
          nest
            .setGlobalPrefix('api')
            .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
      }),
    );
    const headers = { 'x-badge': 'blue' };

    it('keep their own format, at the address that a problem gives', async () => {
      const { id } = (await app.post('/api/v1/reject', call)).json.data;
      await expire(app, 'reject', 'k');
      const { statusUrl } = (await app.post('/api/v1/reject', call)).json;

      expect(statusUrl).toBe('/api/keys/operations/reject/k');
      expect((await app.get(statusUrl, { headers })).json).toMatchObject({
        state: 'completed',
        reference: String(id),
      });
    });

    it.each(['contract', 'operations/reject/k'])('ask every guard about %s', async (path) => {
      const statuses = [];
      for (const more of [
        {},
        { 'x-badge': 'red' },
        { 'x-tenant': 'closed' },
        { 'x-banned': '1' },
        {},
      ]) {
        statuses.push(
          (await app.get(`/api/keys/${path}`, { headers: { ...headers, ...more } })).status,
        );
      }

      expect(statuses).toEqual([200, 403, 403, 403, 200]);
    });
  });

  it('are off by default, and then no problem links to them', async () => {
    const app = await startApp(
      { database, platform },
      shipmentsOptions({ idempotency: { routes: undefined } }),
    );
    try {
      await app.post('/reject', call);
      await expire(app, 'reject', 'k');

      expect((await app.get('/idempotency/contract')).status).toBe(404);
      expect((await app.post('/reject', call)).json).not.toHaveProperty('statusUrl');
    } finally {
      await app.close();
    }
  });
});
