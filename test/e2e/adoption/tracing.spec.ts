import { postgresOnly } from '../../contract/adoption/routes.js';
import {
  type AppProcess,
  describeEach,
  startProcess,
  until,
  useDatabase,
} from '../../support/index.js';
import { ORDER_ROUTES } from './orders.controller.js';

describeEach(postgresOnly, "OpenTelemetry's pg instrumentation", (name) => {
  const database = useDatabase(name);
  let app: AppProcess;
  let orders = 0;

  beforeAll(async () => {
    app = await startProcess(new URL('./tracing.fixture.ts', import.meta.url), { database });
  });
  afterAll(() => app?.kill());

  describe.each([
    {},
    { addSqlCommenterCommentToQueries: true },
    { enableTraceContextPropagation: true },
  ])('with %j', (config) => {
    it.each(ORDER_ROUTES)('ends every span of %s', async (route) => {
      await database.query('TRUNCATE note');
      await app.call('restart', config);
      const statuses = [];
      for (const status of [undefined, 404, 500]) {
        const text = `order-${orders++}`;
        const call = { key: text, json: { text, status } };
        statuses.push((await app.post(route, call)).status);
        if (route !== '/plain' && status !== 500) await app.post(route, call);
      }

      expect(statuses).toEqual([201, 404, 500]);
      expect(await database.count('note')).toBe(route === '/plain' ? 6 : 2);
      const spans = await until(async () => {
        const all = await app.call('spans');
        expect(all.filter(({ ended }) => !ended)).toEqual([]);
        return all;
      });
      const inserts = spans.filter(({ statement }) => statement.includes('INSERT INTO "note"'));
      expect(inserts).toHaveLength(9);
    });
  });
});
