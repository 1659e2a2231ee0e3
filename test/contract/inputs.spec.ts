import { Controller, Post } from '@nestjs/common';
import { createHash } from 'node:crypto';
import {
  EffectHandler,
  EffectOutbox,
  IdempotencyRecord,
  IdempotencyService,
  Idempotent,
} from 'nestjs-typeorm-idempotency';
import { databases, until, useApp } from '../support/index.js';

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

class Labelled {
  constructor(cents: number) {
    amounts.set(this, Number(['a,b', cents].join(',)').length));
  }
}

const paths = { set: (target, path, value) => (target[path] = value) };

/** Each way to fill a DTO leaves its state in ordinary properties. */
const DTOS = {
  'Reflect.set': class {
    constructor(data) {
      for (const name of Object.keys(data)) Reflect.set(this, name, data[name]);
    }
  },
  'Reflect.set and a spread': class {
    constructor(data) {
      for (const entry of Object.entries(data)) Reflect.set(this, ...entry);
    }
  },
  "a library's set": class {
    constructor(data) {
      paths.set(this, ['cents'].join(','), data.cents);
    }
  },
  'Object.assign': class {
    constructor(data) {
      Object.assign(this, data, { note: 'once this.#cents' });
    }
  },
  'a private method': class Filled {
    static #names = ['cents'];

    constructor(data) {
      Filled.#names.forEach(this.#fill.bind(this, data));
    }

    #fill(data, name) {
      this[name] = data[name];
    }
  },
};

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
    ['Labelled', new Labelled(5)],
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

  it.each(Object.entries(DTOS))('is not suspected in a DTO that %s fills', async (key, Dto) => {
    expect(await run(key, new Dto({ cents: 5 }))).toBe(1);
    expect(await run(key, new Dto({ cents: 5 }))).toBe(1);
    await expect(run(key, new Dto({ cents: 6 }))).rejects.toMatchObject({
      code: 'idempotency_key_reused',
    });
  });

  it('still replays what version 0.1.0 recorded for it', async () => {
    await run('released', 'a placeholder');
    const released = '""\n{}\n{}\n{"match":{},"total":{"currency":"EUR"}}\n[]';
    const digest = createHash('sha256').update(released).digest();
    await app.dataSource
      .createQueryBuilder()
      .update(IdempotencyRecord, {
        fingerprint: `1::${digest.toString('base64url', 0, 24)}`,
        response: { headers: {}, text: '1' },
      })
      .execute();

    expect(await run('released', { total: new Money(5), match: /a/ })).toBe(1);
    expect(runs).toBe(1);
  });
});

describe("an effect's payload", () => {
  const received = [];

  @EffectHandler('echo', { authority: 'echo', window: 0 })
  class Echo {
    deliver({ payload }) {
      received.push(payload);
      return Promise.resolve({ reference: 'echo' });
    }
  }

  const app = useApp({ database: databases[0] }, { providers: [Echo] });
  const enqueue = (key: string, payload: unknown) =>
    app.nest
      .get(IdempotencyService)
      .run({ account: 'alice', operation: 'bill', key }, () =>
        app.nest.get(EffectOutbox).enqueue('echo', payload),
      );

  it('may be any ordinary DTO', async () => {
    for (const [key, Dto] of Object.entries(DTOS)) await enqueue(key, new Dto({ cents: 5 }));
    await until(() => expect(received.map(({ cents }) => cents)).toEqual([5, 5, 5, 5, 5]));
  });

  it.each([new Money(5), new CompiledMoney(5)])('may not hide its state: %#', async (payload) => {
    await expect(enqueue('hidden', payload)).rejects.toThrow(payload.constructor.name);
  });
});
