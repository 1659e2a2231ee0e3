import { type Browser, chromium, type Page } from 'playwright-core';
import { Order } from '../../../sample-app/orders/order.entity.js';
import { describeWith } from '../../support/index.js';
import { useShop } from './shop.js';

/** Fills in an operation of Swagger UI, and gives a function that presses Execute. */
async function tryOut(page: Page, id: string, parameters: Record<string, string>) {
  const block = page.locator(`[id$="-${id}"].opblock`);
  await block.locator('.opblock-summary-control').click();
  await block.getByRole('button', { name: 'Try it out' }).click();
  for (const [name, value] of Object.entries(parameters)) {
    await block.getByPlaceholder(name, { exact: true }).fill(value);
  }
  return async () => {
    const response = page.waitForResponse((each) => each.request().resourceType() === 'fetch');
    await block.getByRole('button', { name: 'Execute' }).click();
    return response;
  };
}

describeWith(['chromium'], 'the sample shop in a browser', (executablePath) => {
  const shop = useShop('sqljs');
  let browser: Browser;
  beforeAll(async () => void (browser = await chromium.launch({ executablePath })));
  afterAll(() => browser?.close());

  it('replays an order and reads its status from Swagger UI', async () => {
    const page = await browser.newPage();
    await page.goto(`${shop.url}/docs`);
    await page.getByRole('button', { name: 'Authorize', exact: true }).click();
    const bearer = page.locator('.auth-container', { hasText: 'Bearer' });
    await bearer.getByRole('textbox').fill('alice');
    await bearer.getByRole('button', { name: 'Apply credentials' }).click();
    await bearer.getByRole('button', { name: 'Close' }).click();

    const order = await tryOut(page, 'OrdersController_create', { 'Idempotency-Key': 'ui-1' });
    expect((await order()).status()).toBe(201);
    expect((await order()).headers()['idempotent-replayed']).toBe('true');
    expect(await shop.count(Order)).toBe(1);

    const key = { operation: 'orders.create', key: 'ui-1' };
    const status = await tryOut(page, 'IdempotencyController_status', key);
    expect(await (await status()).json()).toMatchObject({ state: 'completed' });
  });

  it('lets staff into the console under their own name, where each order has a title', async () => {
    const item = { sku: 'book', quantity: 1 };
    const { id: orderId } = (await shop.post('/orders', { account: 'bob', json: item })).json;
    const payment = { orderId, card: 'tok_visa' };
    await shop.post('/payments', { account: 'bob', key: 'pay', json: payment });
    const reservation = { ...item, purchaseOrder: 'PO-1' };
    await shop.post('/reservations', { account: 'bob', key: 'reserve', json: reservation });
    const httpCredentials = { username: 'kim', password: 'support' };
    const page = await browser.newPage({ httpCredentials });
    await page.goto(`${shop.url}/console?q=Bob`);

    expect((await page.locator('tbody a').allInnerTexts()).sort()).toEqual([
      `Order ${orderId}, bob, 25.00 EUR`,
      'Reservation for PO-1, bob, 1 × book',
    ]);
    await page.getByRole('link', { name: 'Reservation' }).click();
    await page.getByText('Give a one-time code').click();
    await page.getByLabel('Reason').fill('He asked');
    await page.getByLabel('I understand').check();
    await page.getByRole('button', { name: 'Make the one-time code' }).click();
    await page.getByRole('link', { name: 'Go back' }).waitFor();
    expect(await shop.count('IdempotencyDecision', { author: 'kim' })).toBe(1);
  });

  it('keeps staff out without a name or the password', async () => {
    for (const credentials of ['kim:wrong', ':support', 'kim:x:support']) {
      const headers = { authorization: `Basic ${btoa(credentials)}` };
      expect((await shop.get('/console', { headers })).status).toBe(401);
    }
  });
});
