import { ConflictException } from '@nestjs/common';
import { RpcException } from '@nestjs/microservices';
import fc from 'fast-check';
import { decodeError, encodeError } from '../../lib/core/transports/stored-error.js';
import { decodeValue, encodeValue } from '../../lib/core/transports/stored-value.js';

const again = (value: unknown) => decodeValue(encodeValue(value));

describe('a stored value', () => {
  it('keeps the format that records were written in', () => {
    const value = [new Date(5), 7n, Buffer.from('a'), undefined, NaN, { $: 1 }, new Map([[1, 2]])];
    const text =
      '[{"$":"date","v":5},{"$":"bigint","v":"7"},{"$":"buffer","v":"YQ=="},{"$":"undefined"},' +
      '{"$":"number","v":"NaN"},{"$":"object","v":[["$",1]]},{"$":"map","v":[[1,2]]}]';
    expect(encodeValue(value)).toBe(text);
    expect(decodeValue(text)).toEqual(value);
  });

  it('comes back equal, on one line', () => {
    const values = fc.anything({
      key: fc.oneof(fc.constantFrom('$', 'v', '0', 'then', 'toJSON'), fc.string()),
      values: [
        fc.string({ unit: 'binary' }),
        fc.constantFrom('date', 'seen', null, undefined, true),
        fc.double().filter((number) => !Object.is(number, -0)),
        fc.bigInt(),
        fc.date({ noInvalidDate: true }),
        fc.uint8Array(),
      ],
      withMap: true,
      withSet: true,
    });
    const property = fc.property(values, (value) => {
      expect(encodeValue(value)).not.toContain('\n');
      expect(again(value)).toEqual(value);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('keeps a child pointing at its parent', () => {
    const order = { 2: {}, 1: new Set(), items: [] };
    order.items.push({ order });
    const copy = again(order);
    expect(copy.items[0].order).toBe(copy);
  });

  it('treats __proto__ as a name like any other', () => {
    const copy = again(JSON.parse('{"__proto__":{"admin":true}}'));
    expect([copy.admin, Object.keys(copy)]).toEqual([undefined, ['__proto__']]);
  });

  it('stores only what toJSON shows', () => {
    expect(again({ user: { hash: 'x', toJSON: () => ({ id: 1 }) } })).toEqual({ user: { id: 1 } });
  });

  it.each([[Promise.resolve()], [new Float32Array(1)], [/a/], [[].values()]])(
    'refuses %p, which would come back empty',
    (value) => expect(() => encodeValue({ value })).toThrow('cannot be recorded'),
  );
});

describe('a stored error', () => {
  it.each([
    [
      Object.assign(new Error('No'), { code: 'E1' }),
      '{"name":"Error","message":"No","details":{"code":"E1"}}',
    ],
    [
      new ConflictException({ message: 'No' }),
      '{"name":"ConflictException","message":"No","details":{},' +
        '"http":{"type":"ConflictException","status":409,"response":{"message":"No"}}}',
    ],
    [new RpcException('No'), '{"name":"Error","message":"No","details":{},"rpc":{"error":"No"}}'],
  ])('keeps the format that records were written in: %#', async (error, text) => {
    const copy = await decodeError(text);

    expect([encodeError(error), encodeError(copy)]).toEqual([text, text]);
    expect(copy.constructor).toBe(error.constructor);
  });
});
