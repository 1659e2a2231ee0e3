// Services that rely on something that no transaction can keep: each symptom, and each cure.
import { UnauthorizedException } from '@nestjs/common';
import { describeEach, serverDatabases } from '../../support/index.js';
import { Note, type Stage } from '../transaction/stage.js';
import { Counter, counterValue, useRoutes } from './routes.js';

interface Limit {
  /** Runs the service, with one of its cures if that is named, and says what came of it. */
  observe(app: Stage, route: string, cure?: string): Promise<unknown>;
  expected: unknown;
  symptom: unknown;
  /** The route on which each cure is used. */
  cures: Record<string, string>;
}

const outsideIf = (cure: string, { idempotency }, work) =>
  cure === 'outside()' ? idempotency.outside(work) : work();

const LIMITS: Record<string, Limit> = {
  'a count of failed logins': {
    async observe(app, route, cure) {
      const { status } = await app.play(async (injected) => {
        const count = () => injected.manager.increment(Counter, { id: 1 }, 'value', 1);
        await outsideIf(cure, injected, count);
        throw new UnauthorizedException();
      }, route);
      return [status, await counterValue(app)];
    },
    expected: [401, 1],
    symptom: [401, 0],
    cures: { 'outside()': '/attempt', '`record` with `keepWrites`': '/recording' },
  },
};

const POSTGRES_LIMITS: Record<string, Limit> = {
  'now() moving on between writes': {
    async observe(app, route, cure = 'now()') {
      const stamp = `INSERT INTO note (text) VALUES (${cure}) ON CONFLICT DO NOTHING`;
      await app.play(({ manager }) => manager.query(stamp).then(() => manager.query(stamp)), route);
      return app.count(Note);
    },
    expected: 2,
    symptom: 1,
    cures: { 'clock_timestamp()': '/attempt' },
  },
};

describeEach(serverDatabases, 'a service that relies on', (database) => {
  const app = useRoutes(database);
  const notAmbient = useRoutes(database, { idempotency: { ambient: false } });
  const limits = { ...LIMITS, ...(database === 'postgres' && POSTGRES_LIMITS) };

  describe.each(Object.entries(limits))('%s', (_, { observe, expected, symptom, cures }) => {
    it.each([
      ['without the decorator', () => observe(app, '/plain')],
      ['with `ambient: false` on the route', () => observe(app, '/not-ambient')],
      ['with `ambient: false` on the module', () => observe(notAmbient, '/attempt')],
    ])('works %s', async (_, run) => {
      expect(await run()).toEqual(expected);
    });

    it('has the documented symptom by default', async () => {
      expect(await observe(app, '/attempt')).toEqual(symptom);
    });

    it.each(Object.entries(cures))('is cured by %s', async (cure, route) => {
      expect(await observe(app, route, cure)).toEqual(expected);
    });
  });
});
