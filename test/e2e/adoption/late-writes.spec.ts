import {
  type AppProcess,
  describeEach,
  expectNothingHeld,
  serverDatabases,
  startProcess,
  until,
  useDatabase,
} from '../../support/index.js';

const WAYS = [
  'a save()',
  'an insert()',
  'a transaction()',
  'a listener',
  'a save() whose error it wraps',
];

describeEach(serverDatabases, 'a service that throws without awaiting', (name) => {
  const database = useDatabase(name);
  let child: AppProcess | undefined;
  let requests = 0;

  beforeEach(async () => {
    if (child) return;
    child = await startProcess(new URL('./late-writes.fixture.ts', import.meta.url), { database });
    void child.exited.then(() => (child = undefined));
  });
  afterAll(() => child?.kill());

  /** With a `checkpoint`, the service stops there until the request has its answer. */
  async function refuse(route: string, way: string, status: number, checkpoint?: string) {
    const app = child;
    const text = `request ${requests++}.`;
    const gate = checkpoint && (await app.hold(checkpoint));
    const reply = await app
      .post(route, { key: `k${requests}`, json: { way, text, status } })
      .catch((error) => error);
    if (gate) gate.open();

    expect(await app.call('outlive')).toBe('alive');
    await expectNothingHeld(database);
    return { status: reply.status, rows: await database.count('note', `text LIKE '${text}%'`) };
  }

  describe.each(WAYS)('%s', (way) => {
    describe.each([
      ['/plain', 2],
      ['/attempt', 0],
    ])('on %s', (route, rows) => {
      it.each([404, 500])('lives on after a %i', async (status) => {
        expect(await refuse(route, way, status)).toEqual({ status, rows });
        expect(await refuse(route, way, status, 'before the write')).toEqual({ status, rows });
      });
    });

    it('lives on after a timeout', async () => {
      expect(await refuse('/hurried', way, 404, 'in the handler')).toEqual({
        status: 503,
        rows: 0,
      });
    });
  });

  it("logs the refused write, and still ends on an unhandled rejection of the app's", async () => {
    const app = child;
    app.output = '';
    const [write, bug] = [await app.hold('before the write'), await app.hold('the bug')];
    const json = { way: 'a save()', text: 'buggy', status: 404, isBuggy: true };
    await app.post('/attempt', { key: 'buggy', json });
    write.open();
    await until(() => expect(app.output).toMatch(/^(error|warn): .*audit\.attempt/m));

    // It comes from the very request whose write was refused.
    bug.open();
    expect(await app.exited).toBe(1);
    expect(app.output).toContain("The app's own bug.");
  });
});
