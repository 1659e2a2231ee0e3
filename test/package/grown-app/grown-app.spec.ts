import { execFile, fork, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { idempotencyMigrations } from 'nestjs-typeorm-idempotency';
import { form } from '../../e2e/http/forms.js';
import { textOfRecords } from '../../e2e/transports/stored-text.js';
import { HttpClient } from '../../support/http-client.js';
import { createDatabase, startProxy, until } from '../../support/index.js';

const BUILD = fileURLToPath(new URL('build.js', import.meta.url).href);
const ADA = { email: 'ada@example.test', password: 'correct horse' };

describe.each([
  ['none', 'module'],
  ['esbuild', 'commonjs'],
  ['esbuild', 'module'],
  ['webpack', 'commonjs'],
])('a grown app with everyRoute (bundler: %s, from %s)', (bundler, type) => {
  const elsewhere = mkdtempSync(join(tmpdir(), 'idempotency-bundle-'));
  const http = new HttpClient();
  let child: ChildProcess;
  let database;
  let proxy;
  let signUps;
  let headers;
  afterAll(async () => {
    if (child?.kill()) await once(child, 'exit');
    await proxy?.close();
    await database?.drop();
    rmSync(elsewhere, { recursive: true });
  });

  beforeAll(async () => {
    const args = [BUILD, bundler, type, mkdtempSync(resolve('app-'))];
    let { stdout: main } = await promisify(execFile)(process.execPath, args);
    // A bundle runs where it can find no package.
    if (bundler !== 'none') copyFileSync(main, (main = join(elsewhere, basename(main))));
    database = await createDatabase('postgres');
    proxy = await startProxy(database);
    child = fork(main, { cwd: elsewhere, execArgv: [], env: { DATABASE_URL: proxy.url } });
    http.url = await new Promise((started, reject) => {
      child.once('message', started).once('exit', () => reject(new Error('The app has exited.')));
    });

    signUps = await twice('POST', '/v1/users', { key: randomUUID(), json: ADA });
    const { token } = (await http.post('/api/v1/auth/login', { json: ADA })).json;
    headers = { authorization: `Bearer ${token}` };
  }, 180_000);

  const send = (method: string, path: string, call = {}) =>
    http.request(method, `/api${path}`, { ...call, headers: { ...headers, ...call.headers } });
  const twice = async (...request: Parameters<typeof send>) => [
    await send(...request),
    await send(...request),
  ];
  function expectReplay([first, retry], status: number) {
    expect([first.status, retry.status, retry.replayed]).toEqual([status, status, true]);
    expect(retry.text).toBe(first.text);
  }
  const storedResponses = async () =>
    textOfRecords(await database.query('SELECT * FROM "IdempotencyRecord"'), {
      account: '1',
      key: 'may',
    });

  it('runs its migrations under their own names', async () => {
    const rows = await database.query('SELECT name FROM migrations ORDER BY id');

    expect(rows.map(({ name }) => name)).toEqual(idempotencyMigrations.map(({ name }) => name));
  });

  it('signs a guest up once', async () => {
    expectReplay(signUps, 201);
    expect(signUps[0].json).toEqual({ id: 1, email: ADA.email, credits: 0 });
    expect(await database.count('users')).toBe(1);
  });

  it('stores no token', async () => {
    const before = await database.count('IdempotencyRecord');
    const [first, second] = await twice('POST', '/v1/auth/refresh', { key: 'k' });

    expect([first.status, second.json.token === first.json.token]).toEqual([201, false]);
    expect(await database.count('IdempotencyRecord')).toBe(before);
  });

  it('protects each version of a route under keys of its own', async () => {
    const call = { key: 'k', json: { sku: 'book' } };

    expectReplay(await twice('POST', '/v1/orders', call), 201);
    expectReplay(await twice('POST', '/v2/orders', call), 201);
    expect(await database.count('orders', `sku = 'book'`)).toBe(2);
  });

  it('protects a PATCH', async () => {
    const { credits } = (await send('GET', '/v1/users/me')).json;

    expectReplay(await twice('PATCH', '/v1/users/me/credits', { key: 'k' }), 200);
    expect(await database.count('users', `credits = ${credits + 1}`)).toBe(1);
  });

  it("protects an upload, and answers another file with a problem past the app's filter", async () => {
    const upload = (text: string) => ({ key: 'k', ...form(['file', Buffer.from(text), 'a.csv']) });

    expectReplay(await twice('POST', '/v1/orders/imports', upload('lamp')), 201);
    expect((await send('POST', '/v1/orders/imports', upload('desk'))).json).toMatchObject({
      code: 'idempotency_key_reused',
    });
    expect(await database.count('orders', `sku IN ('lamp', 'desk')`)).toBe(1);
  });

  it("keeps what a refusal wrote, once, and replays it in the filter's format", async () => {
    const replies = await twice('POST', '/v1/orders', { key: 'gone', json: { sku: 'gone' } });

    expectReplay(replies, 409);
    expect(replies[1].json.failure).toBe('Sold out');
    expect(await database.count('orders', `sku = 'gone'`)).toBe(1);
  });

  it("runs a job and its effect once, and keeps a job's hidden field out of the record", async () => {
    const [first, retry] = await twice('PUT', '/v1/bonuses/may');

    expect(first.json).toEqual({ id: 1, email: ADA.email, credits: expect.any(Number) });
    expect(retry.json).toEqual(first.json);
    expect(await storedResponses()).toContain(ADA.email);
    expect(await storedResponses()).not.toContain('scrypt');
    await until(async () => {
      expect(await database.count('IdempotencyEffect', `state = 'confirmed'`)).toBe(1);
    });
    expect(await database.count('legacy_keys')).toBe(1);
  });

  it("gives a job's recorded error its class back", async () => {
    const replies = await twice('PUT', '/v1/bonuses/never');

    expect(replies.map(({ json }) => json)).toEqual(
      Array(2).fill({ failure: 'No such month', isForbidden: true }),
    );
  });

  it("sends only the handler's own statement for a GET", async () => {
    const packets: string[] = [];
    // The proxy tests each packet against the pattern. This one notes them, and matches none.
    void proxy.cut({ test: (packet: string) => void packets.push(packet) });

    // The dispatcher's polls share the pool, so this waits for a request that none of them meets.
    await until(async () => {
      packets.length = 0;
      expect((await send('GET', '/v1/users/me', { key: 'k' })).status).toBe(200);
      expect(packets.join('').match(/SELECT|BEGIN|INSERT|COMMIT/g)).toEqual(['SELECT']);
    });
  });
});
