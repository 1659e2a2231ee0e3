import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Shop, STAFF } from './shop.js';

const root = fileURLToPath(new URL('../../../', import.meta.url));
const children: ChildProcess[] = [];

/** Runs a program of the sample from its source, until it has printed `last`. */
async function run(args: string[], env: NodeJS.ProcessEnv, last: RegExp) {
  const child = spawn(process.execPath, ['--import', './test/support/register.js', ...args], {
    cwd: root,
    env: { ...process.env, DATABASE_URL: '', ...env },
  });
  children.push(child);
  let output = '';
  await new Promise<void>((resolve, reject) => {
    child.once('close', () => reject(new Error(`It stopped early:\n${output}`)));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => last.test((output += chunk)) && resolve());
    }
  });
  return { child, output };
}

afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

describe('npm start', () => {
  it("prints the README's curl line, which gets a replay", async () => {
    const env = { PORT: '0', IDEMPOTENCY_WINDOW: '90000' };
    const { output } = await run(['sample-app/main.ts'], env, /curl .*\n/);
    const [line, url] = /curl -i (http:\/\/127\.0\.0\.1:\d+).*/.exec(output)!;
    const readme = readFileSync(`${root}sample-app/README.md`, 'utf8').replace(/\\\n\s*/g, '');
    expect(readme).toContain(line.replace(url, 'http://127.0.0.1:3000'));

    const shop = Object.assign(new Shop(), { url });
    const headers = Object.fromEntries(
      [...line.matchAll(/-H '(.+?): (.+?)'/g)].map(([, name, value]) => [
        name.toLowerCase(),
        value,
      ]),
    );
    const call = { account: null, headers, body: /-d '(.+)'/.exec(line)![1] };
    const [first, retry] = [await shop.post('/orders', call), await shop.post('/orders', call)];

    expect([first.status, first.replayed, retry.status, retry.replayed]).toEqual([
      201,
      false,
      201,
      true,
    ]);
    expect((await shop.get('/orders')).json).toHaveLength(1);
    const { operations } = (await shop.get('/idempotency/contract')).json;
    expect(operations['orders.create'].window.duration).toBe(90_000);
  });
});

describe('npm run demo', () => {
  it('shows each fault ending in one effect, and leaves a hold for support', async () => {
    const { child, output } = await run(['sample-app/tour/main.ts', '--stay'], {}, /Ctrl-C/);

    expect([...output.matchAll(/ -> (.*)/g)].map(([, result]) => result)).toEqual([
      'no answer',
      'orders 1, payments 0, records 1',
      '201 id 1, replayed',
      'orders 1, payments 0, records 1',

      '409 idempotency_key_in_progress',
      '201 id 2',
      'orders 2, payments 0, records 2',

      'no answer',
      'orders 2, payments 0, records 2',
      '201 id 3',
      '201 id 1, replayed',
      'orders 3, payments 0, records 3',

      expect.stringMatching(/^202 /),
      '423 idempotency_operation_held',
      '422 idempotency_operation_exists',
      'orders 3, payments 1, records 4',
      'charges 1: ch_1 (sent once)',

      expect.stringMatching(/^202 /),
      'unknown: local confirmed, charge unknown',
      'completed: local confirmed, charge confirmed, ship confirmed',
      'orders 3, payments 2, records 5',
      expect.stringMatching(/^charges 2: ch_1 \(sent once\), ch_2 \(sent \d times\)$/),
    ]);

    const shop = Object.assign(new Shop(), { url: /(http:\S+)\/console/.exec(output)![1] });
    const status = await shop.get('/idempotency/operations/payments.create/pay-1');
    expect(status.json.state).toBe('held');
    expect((await shop.get('/console')).status).toBe(401);
    const { text } = await shop.get('/console', { headers: STAFF });
    expect(text).toMatch(/Order 1, alice, \d+\.\d\d EUR.*On hold/s);

    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([0, null]);
    await expect(shop.get('/products')).rejects.toThrow('ECONNREFUSED');
  }, 120_000);
});
