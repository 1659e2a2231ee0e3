import { type ArgumentsHost, Catch, Inject, NotFoundException } from '@nestjs/common';
import { APP_FILTER, BaseExceptionFilter } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { databases, describeEach } from '../../support/index.js';
import { type Handler, Note } from '../transaction/stage.js';
import { Counter, counterValue, playMany, ROUTES, useRoutes } from './routes.js';

@Catch()
class LoggingFilter extends BaseExceptionFilter {
  @Inject(DataSource) dataSource: DataSource;

  override async catch(error: Error, host: ArgumentsHost) {
    await this.dataSource.manager.save(Note, { text: 'logged' });
    super.catch(error, host);
  }
}

const STEPS: [string, Handler][] = [
  ['no statement', () => undefined],
  ['a read', ({ notes }) => notes.find()],
  ['a write', ({ manager }) => manager.update(Counter, 1, { value: 1 })],
];

describeEach(databases, 'an app with one connection', (database) => {
  const app = useRoutes(database, {
    typeorm: { poolSize: 1 },
    idempotency: { timeout: '10s' },
    providers: [{ provide: APP_FILTER, useClass: LoggingFilter }],
  });

  it('answers through that filter where `keepWrites` has kept the attempt open', async () => {
    const reply = await app.play(async ({ notes }) => {
      await notes.save({ text: 'undone' });
      throw new Error('Failed on purpose.');
    }, '/keeping');

    expect([reply.json.statusCode, await app.texts()]).toEqual([500, ['logged']]);
  });

  describe.each(ROUTES)('on %s', (route) => {
    describe.each([
      [404, new NotFoundException()],
      [500, new Error('Failed on purpose.')],
    ])('answers %i through a filter that logs to the database', (status, error) => {
      it.each(STEPS)('after %s', async (_, step) => {
        const reply = await app.play(async (injected) => {
          await step(injected);
          throw error;
        }, route);

        expect(reply.status).toBe(status);
        expect(await app.texts()).toEqual(['logged']);
      });
    });

    it('serves parallel requests that read and write in parallel', async () => {
      const statuses = await playMany(app, route, 10, async ({ manager }) => {
        await manager.find(Counter);
        await Promise.all([
          manager.find(Counter),
          manager.increment(Counter, { id: 1 }, 'value', 1),
          manager.find(Counter),
        ]);
      });

      expect(statuses).toEqual(Array(10).fill(201));
      expect(await counterValue(app)).toBe(10);
    });
  });
});
