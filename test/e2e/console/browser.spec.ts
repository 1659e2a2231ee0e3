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

const JARGON =
  /entry|authori[tz]|commitment|effect|business id|operation|\bkey|reference|\bstep|intent|[0-9a-f]{32}/i;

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

  function useStaff(name: string, url: () => string): Staff {
    const staff = new Staff(name);
    beforeAll(() => staff.signIn(browser, url()));
    afterEach(() => expect(staff.faults.splice(0)).toEqual([]));
    afterAll(() => staff.page?.close());
    return staff;
  }

  describeEach(pairs, 'with two members of staff, on two instances', (target) => {
    const shop = useShop(target);
    const { provider } = shop;
    const [sam, kim] = [useStaff('sam', () => shop.app.url), useStaff('kim', shop.secondUrl)];
    afterEach(() => void (provider.onLookup = () => true));

    it('tells one story of an order that was declined, and then paid', async () => {
      await shop.pay('1', { fault: 'decline' });
      await shop.pay('1', { key: 'another-card' });
      await sam.visit('?q=Order+1');
      expect(await sam.reads('tbody')).toMatch(
        /^Order 1, Alice, 20.00 EUR Order number 1 · 2 tries Paid alice [^·]*$/,
      );

      await sam.find('pay-1');
      expect(await sam.reads('h1')).toBe('Order 1, Alice, 20.00 EUR Paid');
      expect(await sam.reads('.summary')).toMatch(
        /Try 1: The payment provider declined the charge: “{"order":"1"}” Try 2: The charge went through\. .* have paid\./,
      );
      expect(await sam.reads()).not.toMatch(JARGON);
      expect(shop.charges('1')).toBe(1);
    });

    it('lets no "it did not go through" end in a second charge unseen, and keeps what was typed', async () => {
      await shop.pay('2', { fault: 'lose' });
      provider.onLookup = () => false;
      await Promise.all([sam.find('#2'), kim.find('#2')]);
      await sam.fill('It did not go through', { Reason: 'Not on her statement' });
      await sam.press('Record that it did not go through');
      expect(await sam.reads('[role=alert]')).toContain('could not be reached');
      expect(await shop.pay('2', { key: 'too-soon' })).toBe(422);

      await sam.fill('It did not go through', { 'Go ahead without': true });
      await sam.press('Record that it did not go through');
      await kim.fill('It went through', { Reason: 'In the dashboard', Receipt: 'ch_seen' });
      await kim.press('Record that it went through');
      expect(await kim.reads('[role=alert]')).toMatch(
        /sam recorded that it did not go through: “Not on her statement”.* In the dashboard .* ch_seen/,
      );

      expect(await shop.pay('2', { key: 'again' })).toBe(201);
      await kim.fill('Correct what was recorded', {
        'It went through': true,
        Reason: 'In the dashboard',
      });
      await kim.press('Save the correction');
      expect(await kim.reads('.timeline')).toMatch(/sam went ahead without .* kim corrected/);
      await sam.visit();
      expect(await sam.reads()).toMatch(/1 May have paid twice .* Order 2, .* Paid 2 times/);
      expect(shop.charges('2')).toBe(2);
    });

    it('leaves one code open of two, and none once that is revoked', async () => {
      await shop.hold('3');
      const intents: string[] = [];
      for (const staff of [sam, kim]) {
        await staff.find('3');
        await staff.fill('Give a one-time code', {
          Reason: 'She asked',
          'I understand': true,
        });
        await staff.press('Make the one-time code');
        intents.push(await staff.reads('.notice code'));
      }
      await sam.find('3');
      expect(await sam.reads()).toMatch(/By sam Cancelled .* By kim Open/);
      await sam.fill('Cancel this code', { Reason: 'She changed her mind' });
      await sam.press('Cancel the code');

      for (const intent of intents) expect(await shop.pay('3', { key: intent, intent })).toBe(422);
      expect(shop.charges('3')).toBe(1);
    });

    it('clears an outage with a click for each cause, and reports it once', async () => {
      const orders = ['4', '5', '6', '7', '8'];
      for (const order of orders) await shop.pay(order, { fault: order < '7' ? 'busy' : 'lose' });
      await sam.visit();
      expect(await sam.reads()).toMatch(/“Charge” is failing.* 2 We do not know yet 3 Waiting to/);
      await sam.press('Ask about all 2');
      expect(await sam.reads('[role=status]')).toContain('Asked about 2');
      await sam.navigate(() => sam.page.getByRole('link', { name: 'Order 4' }).click());
      await sam.goBack('Needs');
      expect(await sam.reads()).not.toContain('Asked about');

      await sam.press('Retry all 3');
      expect(await sam.reads('[role=status]')).toContain('Retried 3');
      await until(() => orders.every(shop.charges));
      await until(async () => !(await sam.reads()).match(/is failing|Order 4/));
      await sam.page.reload();
      expect(await sam.reads()).not.toContain('Retried');
      expect(orders.map(shop.charges)).toEqual([1, 1, 1, 1, 1]);
    });

    it('asks the provider before "it did not go through", so that the customer cannot pay again', async () => {
      await shop.pay('9', { fault: 'lose' });
      await kim.find('Order 9');
      await kim.fill('It did not go through', { Reason: 'She sees no charge' });
      await kim.press('Record that it did not go through');

      expect(await kim.reads('[role=alert]')).toContain('The provider says that it went through');
      expect(await kim.reads('h1')).toMatch(/ Paid$/);
      expect([await shop.pay('9', { key: 'once-more' }), shop.charges('9')]).toEqual([422, 1]);
    });

    it("keeps what was typed through Back, a reload and a colleague's decision", async () => {
      await shop.hold('11');
      await Promise.all([sam.find('11'), kim.find('11')]);
      await sam.fill('Close: do nothing more', { Reason: 'Half a thought' });
      await sam.navigate(() => sam.page.getByRole('link', { name: 'alice' }).click());
      await sam.goBack('Order 11');
      expect(await sam.typed()).toBe('Half a thought');
      await sam.page.reload();
      expect(await sam.typed()).toBe('Half a thought');

      await kim.fill('Close: the customer has', { Reason: 'She has it' });
      await kim.press('Close as done');
      expect(await kim.reads()).not.toContain('You had typed');
      await sam.page.reload();
      expect(await sam.reads()).toMatch(/You had typed: Half a thought .* kim closed it as done/);
    });

    it('says "Paid" at once after a settlement, and refreshes itself until all is done', async () => {
      await shop.pay('12', { fault: 'lose' });
      await kim.find('12');
      const gate = (shop.finishing.gate = new Gate());
      await kim.press('Ask the provider');
      const during = [await kim.reads('h1'), await kim.reads()];
      gate.open();

      expect(during[0]).toMatch(/EUR Paid$/);
      expect(during[1]).toMatch(/This page refreshes itself.* What to do next Nothing/);
      await until(async () => !(await kim.reads()).includes('refreshes itself'));
      expect(await kim.reads()).toMatch(/says that it went through.* What they asked for is done/);
    });

    it("stops a charge that waits to be sent, which a colleague's older page cannot send", async () => {
      await shop.hold('10', 'busy');
      await Promise.all([sam.find('10'), kim.find('10')]);
      expect(await sam.reads()).not.toMatch(/Close:|It went through/);
      await sam.fill('Stop it', { Reason: 'She has cancelled' });
      await sam.press('Do not send it');
      await kim.press('Retry sending it');

      expect(await kim.reads('[role=alert]')).toMatch(/sam .*She has cancelled/);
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
    const sam = useStaff('sam', () => shop.app.url);
    const decisions = (reason: string) => shop.app.count('IdempotencyDecision', { reason });

    it('searches and settles by keyboard alone, and Enter in a field decides nothing', async () => {
      const { keyboard } = sam.page;
      await shop.pay('keys', { fault: 'lose' });
      await sam.visit();
      await sam.tabTo('Search');
      await sam.navigate(() => keyboard.type('KEYS\n'));
      await sam.tabTo('Order keys');
      await sam.navigate(() => keyboard.press('Enter'));
      await sam.tabTo('It went through');
      await keyboard.press('Enter');
      await sam.tabTo('Reason');
      await keyboard.type('Sí está:\n a=b+c');
      await sam.tabTo('Record that it went through');
      await sam.navigate(() => keyboard.press('Space'));

      expect(await sam.reads('[role=status]')).toBe('Saved: it went through.');
      expect(await decisions('Sí está: a=b+c')).toBe(1);
    });

    it('warns before it authorizes, needs the confirmation, and takes a double click as one', async () => {
      const { page } = sam;
      await shop.pay('twice', { fault: 'lose' });
      await sam.find('twice');
      await sam.fill('Give a one-time code', { Reason: 'The customer asked' });
      expect(await sam.reads('[open]')).toMatch(
        /If any detail differs, such as the card.* may pay twice. Find that out first/,
      );
      const button = page.getByRole('button', { name: 'Make the one-time code' });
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
      await page.getByRole('heading', { name: 'The one-time code is ready' }).waitFor();

      const intent = await sam.reads('.notice code');
      expect(await sam.reads()).toMatch(
        /Give it to Whoever will send .* for alice.* One exact repeat of the request .* Order twice/,
      );
      await shop.app.dataSource
        .getRepository('IdempotencyDecision')
        .update({ kind: 'authorized' }, { decidedAt: Date.now() - 60_000 });
      await page.reload();
      expect(await sam.reads('.notice code')).toBe(intent);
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
        expect(await page.locator('img, body script').count()).toBe(0);
        expect(await sam.barriers()).toEqual([]);
      };
      await shop.pay(order, { key: 'markup', fault: 'decline' });
      await shop.pay(order, { key: 'markup-2', fault: 'lose' });
      shop.provider.onLookup = () => false;
      await sam.find('markup-2');
      await sam.fill('It did not go through', { Reason: MARKUP });
      await sam.press('Record that it did not go through');
      expect(await page.locator('[open]').getByLabel('Reason').inputValue()).toBe(MARKUP);
      await expectSound();

      await page.setViewportSize({ width: 320, height: 640 });
      await page.emulateMedia({ colorScheme: 'dark' });
      await sam.fill('It went through', { Reason: MARKUP });
      await sam.press('Record that it went through');
      expect(await sam.reads('.timeline')).toContain(MARKUP);
      await expectSound();
      await sam.visit(`?${new URLSearchParams({ q: order })}`);
      expect(await page.getByRole('searchbox').inputValue()).toBe(shown);
      await expectSound();
      await shop.pay(`${order}!`, { key: 'markup-3', fault: 'busy' });
      await sam.visit();
      await expectSound();
    });

    it("shows times in the reader's zone, and works in UTC without scripts", async () => {
      await shop.hold('plain');
      await sam.find('plain');
      const time = sam.page.locator('time').first();
      const inTokyo = new Date(Date.parse((await time.getAttribute('datetime'))!) + 9 * 3_600_000);
      expect(await time.innerText()).toContain(`${inTokyo.toISOString().slice(11, 19)} GMT+9`);

      const lee = new Staff('lee');
      await lee.signIn(browser, shop.app.url, { javaScriptEnabled: false });
      await lee.visit();
      expect(await lee.reads()).toMatch(/\d\d:\d\d:\d\d UTC/);
      expect(await lee.reads()).not.toMatch(JARGON);
      await lee.fill('Close many', { Reason: 'All were repeats' });
      await lee.press('Close those that are done');
      expect(await lee.reads('[role=status]')).toContain('Closed 1');
      await lee.page.close();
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
      await sam.fill('Close: do nothing more', { Reason: 'Not from the console' });
      await sam.press('Close without running it');

      expect(await sam.reads('[role=alert]')).toContain('did not come from the console');
      expect(await decisions('Not from the console')).toBe(0);
    });
  });
});
