import { HttpException } from '@nestjs/common';
import { databases } from '../../support/index.js';
import { useRoutes } from './routes.js';

describe('the warning about keepWrites', () => {
  const app = useRoutes(databases[0]);
  const warnings = () =>
    app.logs.filter(({ level, text }) => level === 'warn' && text.includes('keepWrites'));
  beforeEach(() => void app.logs.splice(0));

  const refuse = (route: string, status: number) =>
    app.play(async ({ notes }) => {
      await notes.save({ text: `${route} ${status}` });
      throw new HttpException('Refused.', status);
    }, route);

  it('is not given where the writes are kept, or were not meant to be', async () => {
    await refuse('/keeping', 402);
    await refuse('/keeping', 500);
    await refuse('/recording', 401);
    await refuse('/attempt', 401);

    expect(warnings()).toEqual([]);
    expect(await app.texts()).toEqual(['/keeping 402', '/recording 401']);
  });

  it('is given once for each operation that accepts a status that is not recorded', async () => {
    for (const status of [401, 401, 403]) await refuse('/keeping', status);
    await refuse('/recording', 500);

    expect(warnings().map(({ text }) => text)).toEqual([
      expect.stringContaining('stage.keeping'),
      expect.stringContaining('stage.recording'),
    ]);
    expect(await app.texts()).toEqual([]);
  });
});
