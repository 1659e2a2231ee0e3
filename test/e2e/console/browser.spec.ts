import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Browser, chromium } from 'playwright-core';
import {
  databases,
  describeEach,
  describeWith,
  Gate,
  platforms,
  until,
} from '../../support/index.js';
import { useShop } from './shop.js';
import { Staff } from './staff.js';

const MARKUP = `"><img src=x><script>document.title='ran'</script>&amp;'`;

/** One of each kind of database, on the platforms in turn. */
const pairs = ['postgres', 'mysql', 'sqlite|sqljs']
  .flatMap((kind) => databases.find((name) => name.match(kind)) ?? [])
  .map((database, index) => ({ database, platform: platforms[index % platforms.length] }));

describeWith(['chromium'], 'the console in a browser', (executablePath) => {
  let browser: Browser;
  beforeAll(async () => {
    // As in people's browsers, Back may restore a page from memory.
    const ignoreDefaultArgs = ['--disable-back-forward-cache'];
    browser = await chromium.launch({ executablePath, ignoreDefaultArgs });
  });
  afterAll(() => browser?.close());

  function useStaff(name: string, { app }: ReturnType<typeof useShop>): Staff {
    const staff = new Staff(name);
    beforeAll(() => staff.signIn(browser, app.url));
    afterEach(() => expect(staff.faults.splice(0)).toEqual([]));
    afterAll(() => staff.page?.close());
    return staff;
  }

  describeEach(pairs, 'with two members of staff', (target) => {
    const shop = useShop(target);
    const { provider } = shop;
    const [sam, kim] = [useStaff('sam', shop), useStaff('kim', shop)];
    afterEach(() => void (provider.onLookup = () => true));

    it('tells one story of an order that was declined, and then paid', async () => {
      await shop.pay('1', { fault: 'decline' });
      await shop.pay('1', { key: 'another-card' });
      await sam.visit('?q=Order+1');
      expect(await sam.reads('tbody')).toMatch(
        /^Order 1, Alice, 20.00 EUR pay · 2 tries Paid [^·]*$/,
      );

      await sam.find('pay-1');
      expect(await sam.reads('h1')).toBe('Order 1, Alice, 20.00 EUR Paid');
      expect(await sam.reads('.summary')).toMatch(
        /Try 1: The payment provider declined the charge: “{"order":"1"}” Try 2: The charge went through\. .* paid once\./,
      );
      expect(await sam.reads()).not.toMatch(/entry|authority|commitment|effect|[0-9a-f]{32}/i);
      expect(shop.charges('1')).toBe(1);
    });

    it('lets no "it did not happen" end in a second charge unseen, and keeps what was typed', async () => {
      await shop.pay('2', { fault: 'lose' });
      provider.onLookup = () => false;
      await Promise.all([sam.find('#2'), kim.find('#2')]);
      await sam.fill('It did not happen', { Reason: 'Not on her statement' });
      await sam.press('Record that it did not happen');
      expect(await sam.reads('[role=alert]')).toContain('could not be reached');
      expect(await shop.pay('2', { key: 'too-soon' })).toBe(422);

      await sam.fill('It did not happen', { 'Go ahead without': true });
      await sam.press('Record that it did not happen');
      await kim.fill('It happened', { Reason: 'In the dashboard', Reference: 'ch_seen' });
      await kim.press('Record that it happened');
      expect(await kim.reads('[role=alert]')).toMatch(
        /On \S+ at \S+ UTC, sam recorded that it did not happen: “Not on her statement”.* In the dashboard .* ch_seen/,
      );

      expect(await shop.pay('2', { key: 'again' })).toBe(201);
      await kim.fill('Correct this decision', { 'It happened': true, Reason: 'In the dashboard' });
      await kim.press('Save the correction');
      expect(await kim.reads('.timeline')).toMatch(/sam went ahead without .* kim corrected/);
      await sam.visit();
      expect(await sam.reads()).toMatch(/1 May have paid twice .* Order 2, .* Paid 2 times/);
      expect(shop.charges('2')).toBe(2);
    });

    it('leaves one authorization open of two, and none once that is revoked', async () => {
      await shop.hold('3');
      const intents: string[] = [];
      for (const staff of [sam, kim]) {
        await staff.find('3');
        await staff.fill('Allow it to be done again', {
          Reason: 'She asked',
          'I understand': true,
        });
        await staff.press('Authorize a new operation');
        intents.push((await staff.reads('code')).split(': ')[1]);
      }
      await sam.find('3');
      expect(await sam.reads()).toMatch(/By sam Revoked .* By kim Open/);
      await sam.fill('Take it back', { Reason: 'She changed her mind' });
      await sam.press('Revoke the authorization');

      for (const intent of intents) expect(await shop.pay('3', { key: intent, intent })).toBe(422);
      expect(shop.charges('3')).toBe(1);
    });

    it('clears an outage with a click for each cause, and reports it once', async () => {
      const orders = ['4', '5', '6', '7', '8'];
      for (const order of orders) await shop.pay(order, { fault: order < '7' ? 'busy' : 'lose' });
      await sam.visit();
      expect(await sam.reads()).toMatch(/“charge” is failing.* 2 We do not know yet 3 Waiting to/);
      await sam.press('Check all 2');
      expect(await sam.reads('[role=status]')).toContain('Checked 2');
      await sam.navigate(() => sam.page.getByRole('link', { name: 'Order 4' }).click());
      await sam.page.evaluate('history.back()');
      await until(async () => (await sam.page.title().catch(() => '')).startsWith('Needs'));
      expect(await sam.reads()).not.toContain('Checked');

      await sam.press('Retry all 3');
      expect(await sam.reads('[role=status]')).toContain('Retried 3');
      await until(() => orders.every(shop.charges));
      await sam.page.reload();
      expect(await sam.reads()).not.toMatch(/Retried|is failing/);
      expect(orders.map(shop.charges)).toEqual([1, 1, 1, 1, 1]);
    });

    it('asks the provider before "it did not happen", so that the customer cannot pay again', async () => {
      await shop.pay('9', { fault: 'lose' });
      await kim.find('Order 9');
      await kim.fill('It did not happen', { Reason: 'She sees no charge' });
      await kim.press('Record that it did not happen');

      expect(await kim.reads('[role=alert]')).toContain('The provider says that it happened');
      expect(await kim.reads('h1')).toMatch(/ Paid$/);
      expect([await shop.pay('9', { key: 'once-more' }), shop.charges('9')]).toEqual([422, 1]);
    });

    it("stops a charge that waits to be sent, which a colleague's older page cannot send", async () => {
      await shop.hold('10', 'busy');
      await Promise.all([sam.find('10'), kim.find('10')]);
      expect(await sam.reads()).not.toMatch(/Dismiss|Already happened|It happened/);
      await sam.fill('Stop it', { Reason: 'She has cancelled' });
      await sam.press('Do not send it');
      await kim.press('Retry sending it');

      expect(await kim.reads('[role=alert]')).toMatch(/UTC, sam .*She has cancelled/);
      expect(await kim.reads('.summary')).toContain('They have not been charged.');
      expect([provider.keysSent('10').length, shop.charges('10')]).toEqual([1, 0]);
    });
  });

  describe('on any database', () => {
    let gate: Gate | undefined;
    // It holds a click that has arrived whole, and so will be decided though the browser hangs up.
    const shop = useShop({ database: 'sqljs', platform: platforms.at(-1)! }, async ({ staff }) => {
      await gate?.pass();
      return staff;
    });
    const sam = useStaff('sam', shop);
    const decisions = (reason: string) => shop.app.count('IdempotencyDecision', { reason });

    it('searches and settles by keyboard alone, and Enter in a field decides nothing', async () => {
      const { keyboard } = sam.page;
      await shop.pay('keys', { fault: 'lose' });
      await sam.visit();
      await sam.tabTo('Search');
      await sam.navigate(() => keyboard.type('KEYS\n'));
      await sam.tabTo('Order keys');
      await sam.navigate(() => keyboard.press('Enter'));
      await sam.tabTo('It happened');
      await keyboard.press('Enter');
      await sam.tabTo('Reason');
      await keyboard.type('Sí está:\n a=b+c');
      await sam.tabTo('Record that it happened');
      await sam.navigate(() => keyboard.press('Space'));

      expect(await sam.reads('[role=status]')).toBe('Saved: it happened.');
      expect(await decisions('Sí está: a=b+c')).toBe(1);
    });

    it('warns before it authorizes, needs the confirmation, and takes a double click as one', async () => {
      const { page } = sam;
      await shop.pay('twice', { fault: 'lose' });
      await sam.find('twice');
      await sam.fill('Allow it to be done again', { Reason: 'The customer asked' });
      expect(await sam.reads('[open]')).toMatch(/may pay twice.* Ask the provider first Reason/);
      const button = page.getByRole('button', { name: 'Authorize a new operation' });
      await button.click();
      expect(await page.locator('input[type=checkbox]:invalid').count()).toBe(1);

      await page.getByLabel('I understand').check();
      const { x, y } = (await button.boundingBox())!;
      const held = (gate = new Gate());
      await page.mouse.click(x + 9, y + 9);
      await held.reached;
      await page.mouse.click(x + 9, y + 9);
      await until(() => held.arrivals === 2);
      held.open();
      await page.getByRole('heading', { name: 'A new operation is authorized' }).waitFor();

      const intent = (await sam.reads('code')).split(': ')[1];
      expect(await shop.app.count('IdempotencyIntent')).toBe(1);
      expect(await shop.pay('twice', { key: 'twice-2', intent })).toBe(201);
      expect(await sam.barriers()).toEqual([]);
    });

    it("shows people's text as text, and passes an accessibility scan, also on a phone", async () => {
      const { page } = sam;
      const order = `${MARKUP}\u202E${'W'.repeat(100)}`;
      const shown = order.replace('\u202E', '\uFFFD');
      const expectSound = async () => {
        expect(await sam.reads()).toContain(`Order ${shown}`);
        expect(await page.locator('img, script').count()).toBe(0);
        expect(await sam.barriers()).toEqual([]);
      };
      await shop.pay(order, { key: 'markup', fault: 'decline' });
      await shop.pay(order, { key: 'markup-2', fault: 'lose' });
      shop.provider.onLookup = () => false;
      await sam.find('markup-2');
      await sam.fill('It did not happen', { Reason: MARKUP });
      await sam.press('Record that it did not happen');
      expect(await page.locator('[open]').getByLabel('Reason').inputValue()).toBe(MARKUP);
      await expectSound();

      await page.setViewportSize({ width: 320, height: 640 });
      await page.emulateMedia({ colorScheme: 'dark' });
      await sam.fill('It happened', { Reason: MARKUP });
      await sam.press('Record that it happened');
      expect(await sam.reads('.timeline')).toContain(MARKUP);
      await expectSound();
      await sam.visit(`?${new URLSearchParams({ q: order })}`);
      expect(await page.getByRole('searchbox').inputValue()).toBe(shown);
      await expectSound();
      await shop.pay(`${order}!`, { key: 'markup-3', fault: 'busy' });
      await sam.visit();
      await expectSound();
    });

    it('refuses its own form when another origin serves it', async () => {
      await shop.hold('foreign');
      await sam.find('foreign');
      const copy = (await sam.page.content()).replaceAll('action="/', `action="${shop.app.url}/`);
      const other = createServer((_request, response) =>
        response.writeHead(200, { 'content-type': 'text/html', connection: 'close' }).end(copy),
      );
      await once(other.listen(0, '127.0.0.1'), 'listening');
      const url = `http://127.0.0.1:${(other.address() as AddressInfo).port}/`;
      await sam.page.goto(url).finally(() => other.close());
      expect(sam.faults.splice(0)).toEqual([url]);
      await sam.fill('Dismiss the request', { Reason: 'Not from the console' });
      await sam.press('Dismiss: do not run it');

      expect(await sam.reads('[role=alert]')).toContain('did not come from the console');
      expect(await decisions('Not from the console')).toBe(0);
    });
  });
});
