import { describeEach, platforms, startApp } from '../../support/index.js';
import { CONSOLE, useDesk } from './desk.js';

describe("the console's options", () => {
  it('is off by default', async () => {
    const app = await startApp({ database: 'sqljs' });
    const reply = await app.get('/console').finally(() => app.close());

    expect(reply.status).toBe(404);
  });

  it.each([
    [{ guards: [] }, 'has no guard'],
    [{ guards: undefined }, 'has no guard'],
    [{ authorize: undefined }, 'Add a line such as authorize: (request, action) =>'],
    [{ businessIdLabel: 1 }, 'is no text'],
    [{ actor: undefined }, 'has no "actor"'],
    [{ path: undefined }, 'needs a "path"'],
  ])('refuses to boot with %p', async (change, message) => {
    const idempotency = { console: { ...CONSOLE, ...change } as never };

    await expect(startApp({ database: 'sqljs' }, { idempotency })).rejects.toThrow(message);
  });
});

describeEach(platforms, 'access to the console', (platform) => {
  const desk = useDesk({ database: 'sqljs', platform });
  const reason = { reason: 'Asked' };
  beforeAll(() => desk.hold('k'));

  it('puts every route behind the guard', async () => {
    const page = await desk.page('k');

    expect((await desk.app.get('/console')).status).toBe(403);
    expect((await desk.app.get(await desk.urlOf('k'))).status).toBe(403);
    expect((await page.press('dismiss', reason, { cookie: '' })).status).toBe(403);
    expect(await desk.decisions('k')).toEqual([]);
  });

  it('keeps out someone who passes the guards, but is not staff', async () => {
    const cookie = 'staff=customer';
    const typed = { ...reason, confirmed: 'yes' };
    const pages = ['/console', '/console?q=k', await desk.urlOf('k')];

    for (const url of pages) {
      const { reply, words } = await desk.open(url, cookie);
      expect([reply.status, words.includes('alice')]).toEqual([403, false]);
    }
    expect((await (await desk.page('k')).press('authorize', typed, { cookie })).status).toBe(403);
    expect(await desk.app.count('IdempotencyIntent')).toBe(0);
  });

  it('shows no form to someone who may only read, and takes none', async () => {
    const cookie = 'staff=trainee';
    for (const url of ['/console', await desk.urlOf('k')]) {
      const { words, actions } = await desk.open(url, cookie);
      expect([words.includes('On hold'), actions]).toEqual([true, []]);
      expect((await (await desk.open(url)).press('dismiss', reason, { cookie })).status).toBe(403);
    }
    expect(await desk.decisions('k')).toEqual([]);
  });

  it.each([
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { origin: [] },
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site' },
  ])('refuses a form that comes with %p', async (headers) => {
    const reply = await (await desk.page('k')).press('dismiss', reason, headers);

    expect([reply.status, reply.text]).toEqual([403, expect.stringContaining('did not come from')]);
    expect(await desk.decisions('k')).toEqual([]);
  });

  it('believes the browser behind a proxy that changes the host', async () => {
    await desk.hold('proxied');
    const headers = { origin: 'https://support.example', 'sec-fetch-site': 'same-origin' };

    expect((await (await desk.page('proxied')).press('dismiss', reason, headers)).status).toBe(303);
  });

  it('shows no notice that a link merely claims', async () => {
    const { words } = await desk.open(`${await desk.urlOf('k')}?done=dismiss`);

    expect(words).toContain('Close: do nothing more');
    expect(words).not.toContain('Closed.');
  });

  it('forbids foreign scripts, frames and caches', async () => {
    const { headers } = (await desk.open('/console')).reply;

    expect(headers['content-security-policy']).toMatch(/^default-src 'none';.*ancestors 'none'$/);
    expect(headers['content-security-policy']).not.toContain('unsafe');
    expect(headers['cache-control']).toBe('no-store');
  });
});
