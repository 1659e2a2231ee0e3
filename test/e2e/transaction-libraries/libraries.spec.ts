import { randomUUID } from 'node:crypto';
import {
  type AppProcess,
  databases,
  describeEach,
  isServer,
  startProcess,
  until,
  useDatabase,
} from '../../support/index.js';
import type { Call } from './libraries.fixture.js';

describe.each([
  ['typeorm-transactional on cls-hooked', 'CLS_HOOKED'],
  ['typeorm-transactional on AsyncLocalStorage', 'AUTO'],
  ['@nestjs-cls/transactional', undefined],
])('%s', (_, storageDriver) => {
  // What they do depends only on whether there is a second connection.
  const cases = [databases.find(isServer), databases.find((name) => !isServer(name))];

  describeEach(cases.filter(Boolean), 'in an attempt', (name) => {
    const database = useDatabase(name);
    let app: AppProcess;
    beforeAll(async () => {
      const fixture = new URL('./libraries.fixture.ts', import.meta.url);
      app = await startProcess(fixture, {
        database,
        input: { storageDriver, poolSize: isServer(name) ? 3 : undefined },
      });
    });
    afterEach(() => app.call('reset'));
    afterAll(() => app.kill());

    const send = (calls: Call[], fails = false, path = '/attempt') =>
      app.post(path, { key: randomUUID(), json: { calls, fails } });

    /** nestjs-cls has no hooks, so there the fixture uses afterCommit(). */
    async function expectFates({ kept = [] as string[], undone = [] as string[] }) {
      const events = [
        ...kept.flatMap((each) => [`${each} commit`, `${each} complete`]),
        ...undone.flatMap((each) => [`${each} rollback`, `${each} complete with error`]),
      ].filter((event) => storageDriver || event.endsWith('commit'));
      await until(
        async () => expect((await app.call('events')).sort()).toEqual(events.sort()),
        5000,
      );
      expect(await app.call('texts')).toEqual(kept);
    }

    const propagations = ['REQUIRED', 'NESTED', 'SUPPORTS', 'NOT_SUPPORTED'] as const;
    // With no transaction to suspend, NOT_SUPPORTED has no hooks.
    const nested = (propagation: Call['propagation']): Call[] => [
      {
        name: 'a',
        propagation: propagation === 'NOT_SUPPORTED' ? 'REQUIRED' : propagation,
        calls: [{ name: 'b', propagation }],
      },
    ];

    it.each(propagations)('fires the hooks of %s only on the real commit', async (propagation) => {
      const gate = await app.hold('returning');
      const reply = send(nested(propagation));
      await gate.reached;
      const early = await app.call('events');
      gate.open();

      expect((await reply).status).toBe(201);
      expect(early).toEqual([]);
      await expectFates({ kept: ['a', 'b'] });
    });

    it.each(propagations)('undoes %s with the attempt', async (propagation) => {
      const reply = await send(nested(propagation), true);

      expect(reply.status).toBe(500);
      await expectFates({ undone: ['a', 'b'] });
    });

    const audit = (name: string, more = {}): Call => ({
      name,
      propagation: 'REQUIRES_NEW',
      ...more,
    });

    it('undoes a failing NESTED alone', async () => {
      await send([{ name: 'a', calls: [{ name: 'b', propagation: 'NESTED', fails: true }] }]);

      await expectFates({ kept: ['a'], undone: ['b'] });
    });

    if (isServer(name)) {
      it.each(['/plain', '/attempt', '/not-ambient'])(
        'keeps the audit row of REQUIRES_NEW when the method around it throws 402, on %s',
        async (path) => {
          const reply = await send(
            [{ name: 'a', declines: true, calls: [audit('b')] }],
            false,
            path,
          );

          expect([reply.status, await app.call('texts')]).toEqual([402, ['b']]);
        },
      );

      it('commits REQUIRES_NEW at once, and fires its hooks, straight from the handler', async () => {
        const gate = await app.hold('returning');
        const reply = send(
          [{ name: 'a' }, audit('b', { calls: [{ name: 'c' }] }), { name: 'd' }],
          true,
        );
        await gate.reached;
        await expectFates({ kept: ['b', 'c'] }).finally(() => gate.open());

        expect((await reply).status).toBe(500);
        await expectFates({ kept: ['b', 'c'], undone: ['a', 'd'] });
      });

      it('undoes a failing REQUIRES_NEW alone', async () => {
        await send([{ name: 'a', calls: [audit('b', { fails: true })] }]);

        expect(await app.call('texts')).toEqual(['a']);
        if (storageDriver) await expectFates({ kept: ['a'], undone: ['b'] });
      });

      it('spends no key on REQUIRES_NEW', async () => {
        const call = { key: randomUUID(), json: { calls: [audit('a')], fails: true } };
        await app.post('/attempt', call);
        await app.call('reset');
        const retry = await app.post('/attempt', call);

        expect([retry.replayed, await app.call('texts')]).toEqual([false, ['a']]);
      });

      it('serves more attempts with a REQUIRES_NEW than the pool has connections', async () => {
        const replies = await Promise.all(
          [...'abcdefgh'].map((id) => send([{ name: id, calls: [audit(`${id} audit`)] }])),
        );

        expect(replies.map(({ status }) => status)).toEqual(Array(8).fill(201));
        expect(await app.call('texts')).toHaveLength(16);
      });

      it('keeps REQUIRES_NEW inside outside()', async () => {
        await send([{ name: 'a', calls: [audit('b', { outside: true })] }], true);

        await expectFates({ kept: ['b'], undone: ['a'] });
      });
    } else {
      it('refuses REQUIRES_NEW, and names the cure', async () => {
        await send([audit('a'), { name: 'b', calls: [audit('c')] }]);
        const refusals = (await app.call('events')).filter((event) =>
          event.includes('database server'),
        );

        expect([refusals.length, await app.call('texts')]).toEqual([2, ['b']]);
      });

      it('leaves REQUIRES_NEW alone under ambient: false', async () => {
        await send([audit('a')], true, '/not-ambient');

        expect(await app.call('texts')).toEqual(['a']);
      });
    }

    it('changes nothing on other routes', async () => {
      await send([{ name: 'a' }, { name: 'b', propagation: 'SUPPORTS' }], false, '/plain');

      await expectFates({ kept: ['a', 'b'] });
    });
  });
});
