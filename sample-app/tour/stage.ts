import { setTimeout as sleep } from 'node:timers/promises';
import type { OperationStatus } from 'nestjs-typeorm-idempotency';
import type { BookedCharge } from '../provider/provider.controller.js';
import type { SwitchesDto } from '../provider/switches.dto.js';
import type { ShopProcess } from './shop-process.js';

const HEADERS = { Authorization: 'Bearer alice', 'Content-Type': 'application/json' };

export interface Instruction {
  path: string;
  key: string;
  body: object;
}

/** Sends Alice's requests, and prints what really came back. */
export class Stage {
  constructor(
    readonly shop: ShopProcess,
    private readonly providerUrl: string,
  ) {}

  say(text: string): void {
    console.log(`   ${text}`);
  }

  async send({ path, key, body }: Instruction, signal?: AbortSignal): Promise<void> {
    const answer = await fetch(this.shop.url + path, {
      method: 'POST',
      headers: { ...HEADERS, 'Idempotency-Key': key },
      body: JSON.stringify(body),
      signal,
    }).then(describe, () => 'no answer');
    this.show(`POST ${path}, key ${key}`, answer);
  }

  async showRows(): Promise<void> {
    const counts = Object.entries(await this.shop.call('countRows'));
    this.show('rows', counts.map(([table, count]) => `${table} ${count}`).join(', '));
  }

  async showBooks(): Promise<void> {
    const charges = await this.books();
    const each = charges.map(
      ({ id, requests }) => `${id} (sent ${requests === 1 ? 'once' : `${requests} times`})`,
    );
    this.show("the provider's books", `charges ${charges.length}: ${each.join(', ')}`);
  }

  async showStatus({ key }: Instruction): Promise<void> {
    const { state, effects = [] } = await this.statusOf(key);
    const each = effects.map((effect) => `${effect.name} ${effect.state}`);
    this.show(`status of ${key}`, `${state}: ${each.join(', ')}`);
  }

  untilCompleted({ key }: Instruction): Promise<void> {
    return until(`${key} to be paid and shipped`, async () => {
      const { effects = [] } = await this.statusOf(key);
      return effects.some(({ name, state }) => name === 'ship' && state === 'confirmed');
    });
  }

  untilBooked(count: number): Promise<void> {
    return until(`charge ${count}`, async () => (await this.books()).length >= count);
  }

  async setSwitches(switches: Partial<SwitchesDto>): Promise<void> {
    await this.ask(`${this.providerUrl}/switches`, {
      method: 'PUT',
      body: JSON.stringify(switches),
    });
  }

  private show(subject: string, result: string): void {
    console.log(`     ${subject.padEnd(27)} -> ${result}`);
  }

  private books(): Promise<BookedCharge[]> {
    return this.ask(`${this.providerUrl}/charges`);
  }

  private statusOf(key: string): Promise<OperationStatus> {
    return this.ask(`${this.shop.url}/idempotency/operations/payments.create/${key}`);
  }

  private async ask<Body>(url: string, init?: RequestInit): Promise<Body> {
    const response = await fetch(url, { headers: HEADERS, ...init });
    if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
    return (await response.json()) as Body;
  }
}

async function describe(response: Response): Promise<string> {
  const { id, code } = (await response.json()) as { id?: unknown; code?: string };
  const replayed = response.headers.has('Idempotent-Replayed') ? ', replayed' : '';
  return `${response.status} ${code ?? `id ${String(id)}`}${replayed}`;
}

async function until(goal: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 20_000;
  while (!(await check())) {
    if (Date.now() > deadline) throw new Error(`The tour gave up waiting for ${goal}.`);
    await sleep(50);
  }
}
