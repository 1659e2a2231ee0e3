import { BadRequestException } from '@nestjs/common';
import { IdempotencyService } from 'nestjs-typeorm-idempotency';
import { databases, describeEach } from '../../support/index.js';
import { messageOf, Note, useStage } from './stage.js';

/** A job has fewer steps than a request, so these reach each step of its ending. */
const DELAYS = Array.from({ length: 40 }, (_, n) => n - 20);

async function afterMicrotasks(count: number): Promise<void> {
  for (let n = 0; n < count; n++) await undefined;
}

describeEach(databases, 'work that is not awaited', (database) => {
  const app = useStage({ database });
  const insert = (text: string) => app.dataSource.manager.insert(Note, { text });
  const read = () => app.dataSource.transaction((manager) => manager.find(Note));
  const run = (key: string, work: () => Promise<unknown>) =>
    app.nest
      .get(IdempotencyService)
      .run({ account: 'alice', operation: 'race', key, record: () => true }, work);

  async function byHand(text?: string) {
    const runner = app.dataSource.createQueryRunner();
    try {
      await runner.connect();
      if (text) await runner.manager.save(Note, { text });
    } finally {
      await runner.release();
    }
  }

  it.each([
    ['the first write', async () => undefined],
    ['a later write', (delay) => insert(`awaited ${delay}`)],
  ])('keeps no row and no connection when %s races with a refusal', async (name, before) => {
    for (const delay of DELAYS) {
      let write;
      const refused = run(`${name} ${delay}`, async () => {
        await before(delay);
        write = messageOf(afterMicrotasks(delay).then(() => insert(`late ${delay}`)));
        await afterMicrotasks(-delay);
        throw new BadRequestException();
      });
      await expect(refused).rejects.toThrow('Bad Request');
      await write;
    }

    expect(await app.texts()).toEqual([]);
  });

  it('keeps the record when a connect() races with the commit', async () => {
    for (const turns of [0, 1, 2, 3, 4, 5]) {
      let connected;
      const connectLater = async () => {
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        await byHand();
      };
      await run(`connect ${turns}`, async () => {
        await read();
        connected = connectLater();
        return 'first';
      });
      await connected;

      expect(await run(`connect ${turns}`, async () => 'second')).toBe('first');
    }
  });

  it('undoes the writes of runners that connect side by side', async () => {
    await app.playAndFail(async () => {
      await read();
      await Promise.all([byHand('a'), byHand('b'), insert('c')]);
    });

    expect(await app.texts()).toEqual([]);
  });
});
