import { Inject, Injectable } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { EntityManager } from 'typeorm';
import { ROUTES, useRoutes } from '../../contract/adoption/routes.js';
import { Note } from '../../contract/transaction/stage.js';
import { describeEach, serverDatabases, until } from '../../support/index.js';

@Injectable()
class Listeners {
  @Inject(EntityManager) manager: EntityManager;
  @Inject(IdempotencyService) idempotency: IdempotencyService;

  @OnEvent('broken')
  async fail() {
    await this.manager.query('INSERT INTO missing VALUES (1)');
  }

  @OnEvent('ordered')
  async sendReceipt(key: string) {
    const job = { account: 'alice', operation: 'receipt', key };
    await this.idempotency.run(job, () => this.manager.save(Note, { text: 'receipt' }));
  }
}

describeEach(serverDatabases, 'an @OnEvent listener', (database) => {
  const app = useRoutes(database, {
    imports: [EventEmitterModule.forRoot()],
    providers: [Listeners],
  });
  const errors = () => app.logs.filter(({ level }) => level === 'error').map(({ text }) => text);
  beforeEach(() => void app.logs.splice(0));

  describe.each(ROUTES)('on %s', (route) => {
    describe.each(['emit', 'emitAsync'])('after %s()', (emit) => {
      const order = (event: string, failure?: Error) =>
        app.play(async ({ notes }) => {
          await notes.save({ text: 'order' });
          await app.nest.get(EventEmitter2)[emit](event, `${route} ${emit} ${failure}`);
          if (failure) throw failure;
          await notes.save({ text: 'line' });
        }, route);

      it('fails alone', async () => {
        expect((await order('broken')).status).toBe(201);
        expect(await app.texts()).toEqual(['line', 'order']);
        await until(() => expect(errors()).toEqual([expect.stringContaining('missing')]));
      });

      it('may call run()', async () => {
        expect((await order('ordered')).status).toBe(201);
        await until(async () => errors().length + (await app.count(Note)) > 2);
        expect(errors()).toEqual([]);
        expect(await app.texts()).toEqual(['line', 'order', 'receipt']);
      });

      it('commits its run() though the request fails', async () => {
        expect((await order('ordered', new Error('Failed on purpose.'))).status).toBe(500);
        await until(async () => expect(await app.texts()).toContain('receipt'));
      });
    });
  });
});
