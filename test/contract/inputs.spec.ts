import { Controller, Post } from '@nestjs/common';
import { createHash } from 'node:crypto';
import { IdempotencyRecord, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { databases, useApp } from '../support/index.js';

class Money {
  readonly #cents: number;

  constructor(
    cents: number,
    readonly currency = 'EUR',
  ) {
    this.#cents = cents;
  }

  format() {
    return `${this.#cents} ${this.currency}`;
  }
}

class Fee extends Money {}

class Price extends Money {
  toJSON() {
    return this.format();
  }
}

const amounts = new WeakMap<object, number>();

/** What TypeScript makes of a private field for a target below ES2022. */
class CompiledMoney {
  constructor(cents: number) {
    amounts.set(this, cents);
  }
}

class Line {
  constructor(readonly count: number) {
    this.#check();
  }

  #check() {
    if (this.count < 1) throw new RangeError();
  }
}

class Prices extends Map {
  readonly #currency = 'EUR';

  format(sku: string) {
    return `${this.get(sku)} ${this.#currency}`;
  }
}

/** The digest sorts what an iterable gives, so it would lose this one's order. */
class Itinerary {
  *[Symbol.iterator]() {
    yield* ['Lima', 'Quito'];
  }
}

let runs = 0;

@Controller()
class PaymentsController {
  @Post('payments')
  @Idempotent('payments.create', { fingerprint: (request) => new Money(request.body.cents) })
  create() {
    runs++;
  }
}

describe('an input with state that its properties do not show', () => {
  const app = useApp({ database: databases[0] }, { controllers: [PaymentsController] });
  const run = (key: string, input: unknown, options = {}) =>
    app.nest
      .get(IdempotencyService)
      .run({ account: 'alice', operation: 'bill', key, input, ...options }, () => ++runs);
  beforeEach(() => void (runs = 0));
  afterEach(() => app.expectNothingHeld());

  it.each([
    ['Money', new Money(5)],
    ['Fee', new Fee(5)],
    ['CompiledMoney', new CompiledMoney(5)],
    ['Prices', new Prices()],
    ['Itinerary', new Itinerary()],
    ['RegExp', /a/],
    ['Blob', new Blob(['a'])],
    ['RangeError', new RangeError('a')],
    ['Number', Object(5)],
    ['WeakMap', new WeakMap()],
    ['Symbol', Symbol('a')],
    ['Line', Object.assign(new Line(1), { [Symbol('cents')]: 5 })],
  ])('is refused before the work runs, if it holds a %s', async (name, value) => {
    await expect(run(name, { lines: [new Map([['a', value]])] })).rejects.toMatchObject({
      name: 'TypeError',
      message: expect.stringContaining(`holds a ${name},`),
    });
    expect(await run(name, 'plain data')).toBe(1);
  });

  it('leaves no entry in the ledger', async () => {
    const options = { operation: 'charge', ledger: { external: { authority: 'bank', window: 0 } } };

    await expect(run('k', /a/, options)).rejects.toThrow('holds a RegExp');
    expect(await run('k', 'a', options)).toBe(1);
  });

  it("is refused in a route's fingerprint too", async () => {
    expect((await app.post('/payments', { key: 'k', json: { cents: 5 } })).status).toBe(500);
    expect(runs).toBe(0);
  });

  it.each([
    ['toJSON', new Price(5), new Price(6)],
    ['public fields', new Line(1), new Line(2)],
    ['entries', new URLSearchParams('a=1'), new URLSearchParams('a=2')],
  ])('is not confused with an instance that %s tell apart', async (key, first, second) => {
    expect([await run(key, first), await run(key, first)]).toEqual([1, 1]);
    await expect(run(key, second)).rejects.toMatchObject({ code: 'idempotency_key_reused' });
  });

  it('still replays what version 0.1.0 recorded for it', async () => {
    await run('released', 'a placeholder');
    const released = '""\n{}\n{}\n{"match":{},"total":{"currency":"EUR"}}\n[]';
    const digest = createHash('sha256').update(released).digest();
    await app.dataSource
      .createQueryBuilder()
      .update(IdempotencyRecord, { fingerprint: `1::${digest.toString('base64url', 0, 24)}` })
      .execute();

    expect(await run('released', { total: new Money(5), match: /a/ })).toBe(1);
    expect(runs).toBe(1);
  });
});
