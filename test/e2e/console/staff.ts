import axe from 'axe-core';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { until } from '../../support/index.js';

/** A member of staff with a browser of their own. */
export class Staff {
  page!: Page;
  /** What the browser has complained of, and each request that has left the app's origin. */
  readonly faults: string[] = [];
  private url = '';

  constructor(readonly name: string) {}

  async signIn(browser: Browser, url: string, options: BrowserContextOptions = {}): Promise<void> {
    this.url = url;
    this.page = await browser.newPage({ locale: 'en-GB', timezoneId: 'Asia/Tokyo', ...options });
    await this.page.context().addCookies([{ name: 'staff', value: this.name, url }]);
    this.page.on('console', (message) => {
      if (!message.text().includes('responded with a status')) this.faults.push(message.text());
    });
    this.page.on('request', (request) => {
      if (!request.url().startsWith(url)) this.faults.push(request.url());
    });
  }

  async visit(query = ''): Promise<void> {
    await this.page.goto(`${this.url}/console${query}`);
  }

  /** Opens the first result of a search. */
  async find(q: string): Promise<void> {
    await this.visit(`?${new URLSearchParams({ q })}`);
    await this.navigate(() => this.page.locator('tbody a').first().click());
  }

  /** Unfolds the form under a heading, and types into the fields that have these labels. */
  async fill(heading: string, fields: Record<string, string | true>): Promise<void> {
    const title = this.page.locator('summary', { hasText: heading });
    const form = this.page.locator('details', { has: title }).first();
    if ((await form.getAttribute('open')) === null) await title.first().click();
    for (const [label, value] of Object.entries(fields)) {
      const input = form.getByLabel(label);
      await (value === true ? input.check() : input.fill(value));
    }
  }

  press(name: string): Promise<void> {
    return this.navigate(() => this.page.getByRole('button', { name }).click());
  }

  /** What the reason field of the unfolded form holds. */
  typed(): Promise<string> {
    return this.page.locator('details[open]').getByLabel('Reason').inputValue();
  }

  /** Back may restore a page from memory, which fires no event that Playwright waits for. */
  async goBack(title: string): Promise<void> {
    await this.page.evaluate('history.back()');
    await until(async () => (await this.page.title().catch(() => '')).startsWith(title));
  }

  async navigate(act: () => Promise<unknown>): Promise<void> {
    await Promise.all([this.page.waitForEvent('load'), act()]);
  }

  /** What is in view, without what is folded away. */
  async reads(selector = 'main'): Promise<string> {
    return (await this.page.locator(selector).innerText()).replace(/\s+/g, ' ');
  }

  /** Presses Tab until the control that has this text or label has the focus, which must show. */
  async tabTo(name: string): Promise<void> {
    for (let presses = 0; presses < 30; presses++) {
      await this.page.keyboard.press('Tab');
      const [text, outline] = await this.page.evaluate<string[]>(`(() => {
        const control = document.activeElement;
        const text = control.ariaLabel ?? (control.labels?.[0] ?? control).innerText;
        return [text.trim(), getComputedStyle(control).outlineStyle];
      })()`);
      if (text.startsWith(name) && outline === 'solid') return;
    }
    throw new Error(`The keyboard does not reach "${name}".`);
  }

  /** With everything unfolded: what axe finds, and whether the page is wider than the screen. */
  async barriers(): Promise<string[]> {
    await this.page.evaluate(axe.source);
    return this.page.evaluate<string[]>(`(async () => {
      for (const details of document.querySelectorAll('details')) details.open = true;
      const { violations } = await axe.run({ preload: false });
      const found = violations.map(({ id, nodes }) => id + ': ' + nodes[0].html);
      return document.documentElement.scrollWidth > innerWidth ? [...found, 'too wide'] : found;
    })()`);
  }
}
