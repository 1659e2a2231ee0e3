import fc from 'fast-check';
import { createIdempotentClient, deriveKey } from 'nestjs-typeorm-idempotency/client';

/** Gives the request that a delivery would make. Nothing here reaches a network. */
async function requestOf(options, input) {
  let sent;
  const fetch = async (url, init) => ((sent = { url, ...init }), new Response());
  const client = createIdempotentClient({ baseUrl, fetch, ...options });
  await client.deliver(client.prepare({ ...order, ...input }));
  return sent;
}

const baseUrl = 'https://shop.example';
const api = createIdempotentClient({ baseUrl, headers: () => ({ authorization: 'secret' }) });
const order = { operation: 'orders.create', key: 'order-1', path: '/orders', body: { sku: 'a' } };

describe('deriveKey', () => {
  it.each([
    [['order', 42], 'order__42'],
    [['order', 2n ** 64n], 'order__18446744073709551616'],
    [['4f3a-2B1c'], '4f3a-2B1c'],
    [['año', 'a_b/1'], 'a_00f1o__a_005fb_002f1'],
  ])('keeps its spelling (%#)', (ids, key) => {
    expect(deriveKey(...ids)).toBe(key);
  });

  it('gives a valid key from which the ids can be read back, so no two lists share one', () => {
    const unit = fc.oneof(fc.constantFrom(...'_-05f'), fc.string({ unit: 'binary', maxLength: 1 }));
    const id = fc.string({ unit, maxLength: 5 }).filter(Boolean);
    const read = (key: string) =>
      key.match(/__|_.{4}|./g)!.reduce(
        (ids, token) => {
          const text = token[0] === '_' ? String.fromCharCode(parseInt(token.slice(1), 16)) : token;
          return token === '__' ? [...ids, ''] : [...ids.slice(0, -1), ids.at(-1) + text];
        },
        [''],
      );

    fc.assert(
      fc.property(fc.array(id, { minLength: 1, maxLength: 4 }), (ids) => {
        expect(read(api.prepare({ ...order, key: deriveKey(...ids) }).key)).toEqual(ids);
      }),
      { seed: 6, numRuns: 500 },
    );
  });

  it.each([[undefined], [null], [''], [NaN], [1.5], [2 ** 53], [{}]])('refuses the id %p', (id) => {
    expect(() => deriveKey('order', id)).toThrow('Id 2 must be');
  });

  it('refuses ids that are too long, and none', () => {
    expect(() => deriveKey('x'.repeat(256))).toThrow('256 characters');
    expect(() => deriveKey()).toThrow('0 characters');
  });
});

describe('prepare', () => {
  it('gives plain JSON without credentials', () => {
    const instruction = api.prepare(order);

    expect(JSON.parse(JSON.stringify(instruction))).toEqual(instruction);
    expect({ ...instruction }).toStrictEqual({
      ...order,
      method: 'POST',
      body: '{"sku":"a"}',
      contentType: 'application/json',
      preparedAt: expect.stringMatching(/^\d{4}-.*Z$/),
    });
  });

  it.each([
    ['key', undefined],
    ['key', ''],
    ['key', 'order 1'],
    ['key', 'order\n'],
    ['key', 'x'.repeat(256)],
    ['operation', undefined],
    ['path', undefined],
    ['method', 'GET'],
    ['contentType', 'text/plain\r\nx: y'],
  ])('refuses the %s %p', (field, value) => {
    expect(() => api.prepare({ ...order, [field]: value })).toThrow(`"${field}" must be`);
  });

  it.each([
    [{ form: new FormData() }, 'FormData in "form"'],
    [{ file: new Uint8Array(1) }, 'Uint8Array in "file"'],
    [{ tags: new Set() }, 'Set in "tags"'],
    [{ amount: NaN }, 'Number in "amount"'],
    [{ id: 1n }, 'BigInt in "id"'],
  ])('refuses a body that JSON would spoil (%#)', (body, message) => {
    expect(() => api.prepare({ ...order, body })).toThrow(message);
  });

  it.each([
    [{ body: { at: new Date(0) } }, '{"at":"1970-01-01T00:00:00.000Z"}', 'application/json'],
    [{ body: 'a,b', contentType: 'text/csv' }, 'a,b', 'text/csv'],
    [{ body: undefined, method: 'delete' }, undefined, null],
  ])('sends the body of %j', async (input, body, type) => {
    const sent = await requestOf({}, input);

    expect([sent.body, sent.headers.get('content-type')]).toEqual([body, type]);
  });

  it("keeps its key whatever the caller's headers say", async () => {
    const sent = await requestOf({ headers: () => ({ 'idempotency-key': 'random' }) }, {});

    expect(sent.headers.get('idempotency-key')).toBe('order-1');
  });

  it.each([
    ['/api', '/orders?a=1', '/api/orders?a=1'],
    ['/api/', 'orders', '/api/orders'],
    ['', `${baseUrl}/orders`, '/orders'],
    ['', '.other.example/orders', '/.other.example/orders'],
    ['', '@other.example/orders', '/@other.example/orders'],
    ['', '/\\other.example/orders', '//other.example/orders'],
  ])('joins the base %p and the path %p', async (base, path, expected) => {
    const sent = await requestOf({ baseUrl: baseUrl + base }, { path });

    expect(sent.url).toBe(baseUrl + expected);
  });

  it.each([
    'https://other.example/orders',
    '//other.example/orders',
    'http://shop.example/orders',
    'https://shop.example.other.example/orders',
    'https://user:secret@shop.example/orders',
  ])('refuses the path %p', (path) => {
    expect(() => api.prepare({ ...order, path })).toThrow(`Credentials go only to ${baseUrl}`);
  });
});

describe('prepareNew', () => {
  const instruction = { ...api.prepare(order), intent: 'spent', preparedAt: '2020-01-01' };

  it('takes over the request, but not the key, the stamp or the intent', () => {
    const next = api.prepareNew({ state: 'failed', instruction }, { key: 'order-2' });

    expect(next).toMatchObject({ key: 'order-2', path: '/orders', body: instruction.body });
    expect(next.preparedAt).not.toBe(instruction.preparedAt);
    expect(next).not.toHaveProperty('intent');
  });

  it('refuses the same key', () => {
    expect(() => api.prepareNew({ state: 'failed', instruction }, order)).toThrow('a new key');
  });

  it.each(['uncertain', 'held', 'succeeded'])('wants a decision after %p', (state) => {
    expect(() => api.prepareNew({ state, instruction }, { key: 'order-2' })).toThrow('"intent"');
  });
});

describe('a mistake in the set-up', () => {
  it.each([
    [{ baseUrl: undefined }, '"baseUrl"'],
    [{ baseUrl: 'shop.example:3000' }, '"baseUrl"'],
    [{ baseUrl: 'https://user:secret@shop.example' }, '"baseUrl"'],
    [{ contract: 'https://other.example/contract' }, 'Credentials go only'],
    [{ window: '24' }, '"window"'],
    [{ window: 0 }, '"window"'],
    [{ deadline: NaN }, '"deadline"'],
    [{ timeout: 'soon' }, '"timeout"'],
  ])('is named for %p', (options, message) => {
    expect(() => createIdempotentClient({ baseUrl, ...options })).toThrow(message);
  });

  it.each([
    ['preparedAt', undefined],
    ['preparedAt', 'yesterday'],
    ['body', { sku: 'a' }],
    ['clockOffset', 'ahead'],
  ])('is named if a store gives back the %s %p', async (field, value) => {
    const { deliver, prepare } = createIdempotentClient({ baseUrl, fetch: () => Promise.reject() });

    await expect(deliver({ ...prepare(order), [field]: value })).rejects.toThrow(`"${field}"`);
  });
});
