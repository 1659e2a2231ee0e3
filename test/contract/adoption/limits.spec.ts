// Services that rely on something that no transaction can keep: each symptom, and each cure.
import { NotFoundException, UnauthorizedException } from '@nestjs/common';
import { EffectHandler, EffectOutbox } from 'nestjs-typeorm-idempotency';
import { AsyncResource } from 'node:async_hooks';
import { deferred, describeEach, Gate, serverDatabases } from '../../support/index.js';
import { messageOf, Note, type Stage } from '../transaction/stage.js';
import { Counter, counterValue, useRoutes } from './routes.js';

interface Limit {
  /** Runs the service, with one of its cures if that is named, and says what came of it. */
  observe(app: Stage, route: string, cure?: string): Promise<unknown>;
  expected: unknown;
  symptom: unknown;
  /** The route on which each cure is used. */
  cures: Record<string, string>;
}

let worker: () => Promise<void>;

@EffectHandler('publish', { authority: 'queue', window: 0 })
class Publish {
  deliver = () => worker().then(() => ({}));
}

const outsideIf = (cure: string, { idempotency }, work) =>
  cure === 'outside()' ? idempotency.outside(work) : work();

const LIMITS: Record<string, Limit> = {
  'a queue that requests share': {
    async observe(app, route, cure) {
      const queued = deferred<() => Promise<unknown>>();
      // The first request drains the queue, so the second one's task runs in its context.
      const first = app.play(async () => {
        await (
          await queued.promise
        )();
        throw new Error('Failed on purpose.');
      }, route);
      const second = app.play(({ notes }) => {
        const done = deferred<unknown>();
        const task = () => notes.save({ text: 'second' }).then(done.resolve, done.reject);
        queued.resolve(cure ? AsyncResource.bind(task) : task);
        return done.promise;
      }, route);
      return [(await first).status, (await second).status, await app.texts()];
    },
    expected: [500, 201, ['second']],
    symptom: [500, 201, []],
    cures: { 'AsyncResource.bind()': '/attempt' },
  },

  'a mutex around a read and a write': {
    async observe(app, route, cure) {
      async function increment(manager, onRead = () => {}) {
        // A cure makes the second request wait for the first in the database.
        if (cure) onRead();
        if (cure === 'an atomic update') return manager.increment(Counter, { id: 1 }, 'value', 1);
        const lock = cure ? { mode: 'pessimistic_write' } : undefined;
        const { value } = await manager.findOne(Counter, { where: { id: 1 }, lock });
        onRead();
        return manager.update(Counter, 1, { value: value + 1 });
      }
      const released = new Gate();
      await Promise.all([
        app.play(({ manager }) => increment(manager).then(() => released.pass()), route),
        app.play(async ({ manager }) => {
          await released.reached;
          await increment(manager, () => released.open());
        }, route),
      ]);
      return counterValue(app);
    },
    expected: 2,
    symptom: 1,
    cures: { 'a row lock': '/attempt', 'an atomic update': '/attempt' },
  },

  'a job that is published after save()': {
    async observe(app, route, cure) {
      const found = deferred<number>();
      worker = async () => found.resolve(await app.database.count('note'));
      await app.play(async ({ notes, idempotency }) => {
        await notes.save({ text: 'order' });
        if (cure === 'an effect') await app.nest.get(EffectOutbox).enqueue('publish', {});
        else if (cure) idempotency.afterCommit(worker);
        else await worker();
      }, route);
      return found.promise;
    },
    expected: 1,
    symptom: 0,
    cures: { 'afterCommit()': '/attempt', 'an effect': '/ledger' },
  },

  'its own mark of what it has sent': {
    async observe(app, route, cure) {
      let sent = 0;
      const reply = await app.play(async (injected) => {
        const { notes, idempotency } = injected;
        if (await notes.countBy({ text: 'sent' })) return;
        await outsideIf(cure, injected, () => notes.save({ text: 'sent' }));
        if (cure === '`external`') idempotency.current().downstreamKey('mail');
        sent++;
        throw new Error('Failed on purpose.');
      }, route);
      await reply.retry();
      return sent;
    },
    expected: 1,
    symptom: 2,
    cures: { 'outside()': '/attempt', '`external`': '/external' },
  },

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

  'a timer that writes after a refusal': {
    async observe(app, route, cure) {
      const answered = new Gate();
      const written = deferred<string>();
      await app.play((injected) => {
        const write = () => outsideIf(cure, injected, () => injected.notes.save({ text: 'late' }));
        setTimeout(() => written.resolve(messageOf(answered.pass().then(write))));
        throw new NotFoundException();
      }, route);
      answered.open();
      return [(await written.promise) === 'no error', await app.count(Note)];
    },
    expected: [true, 1],
    symptom: [false, 0],
    cures: { 'outside()': '/attempt' },
  },
};

const POSTGRES_LIMITS: Record<string, Limit> = {
  'the end of SET LOCAL': {
    async observe(app, route, cure) {
      const { json } = await app.play(async ({ manager }) => {
        await manager.transaction(async (inner) => {
          await inner.query(`SET LOCAL lock_timeout TO '5s'`);
          if (cure) await inner.query('SET LOCAL lock_timeout TO DEFAULT');
        });
        return manager.query('SHOW lock_timeout');
      }, route);
      return json[0].lock_timeout;
    },
    expected: '0',
    symptom: '5s',
    cures: { 'a reset': '/attempt' },
  },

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
  const app = useRoutes(database, { providers: [Publish] });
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
