import { databases, describeEach } from '../../support/index.js';
import { messageOf } from '../transaction/stage.js';
import { ROUTES, useRoutes } from './routes.js';

/** Enough for the write to come before, at and after each step of the attempt's ending. */
const DELAYS = Array.from({ length: 40 }, (_, n) => n - 20);

async function afterMicrotasks(count: number): Promise<void> {
  for (let n = 0; n < count; n++) await undefined;
}

describeEach(databases, 'a write that races with the end of its request', (database) => {
  const app = useRoutes(database);

  async function race(route: string, failure?: Error): Promise<string[]> {
    const messages: string[] = [];
    for (const delay of DELAYS) {
      let write: Promise<string>;
      const { status } = await app.play(async ({ notes }) => {
        await notes.insert({ text: `awaited ${delay}` });
        const insert = () => notes.insert({ text: `not awaited ${delay}` });
        write = messageOf(afterMicrotasks(delay).then(insert));
        await afterMicrotasks(-delay);
        if (failure) throw failure;
      }, route);
      expect(status).toBe(failure ? 500 : 201);
      messages.push(await write);
    }
    return [...new Set(messages)];
  }

  it.each(ROUTES)('is kept after a success on %s', async (route) => {
    expect(await race(route)).toEqual(['no error']);
    expect(await app.texts()).toHaveLength(2 * DELAYS.length);
  });

  it('never lands behind the rollback', async () => {
    await race('/attempt', new Error('Failed on purpose.'));

    expect(await app.texts()).toEqual([]);
  });
});
