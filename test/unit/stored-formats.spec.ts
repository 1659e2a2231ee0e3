import { digestOf } from '../../lib/core/delivery/digests.js';
import { callerKeyOf } from '../../lib/core/keys/caller-key.js';
import { originHashesOf } from '../../lib/core/keys/stored-origin.js';
import type { Delivery } from '../../lib/core/operation/delivery.js';
import { commitmentOf } from '../../lib/ledger/commitments.js';
import { scopeOfRoute } from '../../lib/protocol/route-scope.js';
import { Keyring } from '../../lib/core/keys/keyring.js';
import { openDescription } from '../../lib/ledger/description.js';
import {
  businessScopeOf,
  callIdOf,
  downstreamKeyOf,
  effectKeyOf,
  followUpOriginOf,
  intentIdOf,
  scopeAtHost,
} from '../../lib/ledger/identities.js';
import { openReason } from '../../lib/outbox/storage/reason.js';
import { openPayload } from '../../lib/outbox/storage/payload.js';
import { contractOf } from '../../lib/core/operation/operation.contract.js';
import { resolveOperation } from '../../lib/core/operation/operation.js';
import { keyId, tagOf } from '../../lib/protocol/identity.js';

// Rows outlive releases. If one of these changes, a retry that spans an upgrade runs again or is
// refused. The values were worked out apart from this code.
describe('stored formats', () => {
  const secret = 'k'.repeat(32);

  it("keep a key's id and an account's tag", () => {
    expect(keyId('alice', 'orders.create', 'order-1')).toBe('ccc1e8b22b9a673fd220d9faa478de54');
    expect(tagOf('alice')).toBe('1799774933764404752');
  });

  const callerKey = callerKeyOf({ account: 'alice', key: 'order-1' });
  const delivery = digestOf({
    method: 'POST',
    params: { id: '7' },
    query: { dry: '1' },
    body: { sku: 'libro é', quantity: 1 },
  });

  it('read the fingerprints of formats 1 and 2, plain and keyed', () => {
    const compare = (stored: string) =>
      new Keyring([secret], '').compare(stored, delivery, callerKey);

    expect(compare('1::aZVgkh9erE_4TiO3Z-zrwJuW9R8Zig0j')).toBe('same');
    expect(compare('1:77d4a455:ykFUPgP2DedzdEa_YW9L-gf2zOGh5gCy')).toBe('same');
    expect(compare('3::aZVgkh9erE_4TiO3Z-zrwJuW9R8Zig0j')).toBe('unknown');
  });

  it("keep what is keyed from the caller's key", () => {
    const keyring = new Keyring(undefined, '');
    const origin = { parts: { host: 'a.test' } };
    const request = {
      ...delivery,
      account: 'alice',
      key: 'order-1',
      origin,
    } as unknown as Delivery;

    expect(callerKey.cipher.toString('hex')).toBe(
      'c26f90567ce3a8d09a577232bb384a5894d59f9a73b9621e2f6c611dbb439ca0',
    );
    expect(keyring.fingerprint(delivery.digest, callerKey)).toBe(
      '2:k:ivRGWOgJWc3fcDiNc3KSurM5Zvzg_BIW',
    );
    expect(commitmentOf(keyring, 'entry', request)).toBe(
      '2:k:ivRGWOgJWc3fcDiNc3KSurM5Zvzg_BIW:C3-P5MUxX4WangB0yrQKxD',
    );
    expect(originHashesOf(request)).toEqual({ host: 'hmKkZ2skVA-' });
  });

  it("keep a route's scope, and that of a host", () => {
    expect(scopeOfRoute('POST :tenant.test/a/:id/*rest v1')).toBe('POST :.test/a/:/* v1');
    expect(scopeOfRoute('POST /a/:id\\:cancel')).toBe('POST /a/:\\:cancel');
    expect(scopeOfRoute('orders:create')).toBe('orders:create');
    expect(scopeAtHost('pay', ['alice'])).toBe('pay\t1799774933764404752');
  });

  it('open what an earlier release sealed', () => {
    const stored = {
      key: '77d4a455',
      sealed: 'AQEBAQEBAQEBAQEBdGfK1dnSeHcVZPjouL6bCI+nfIH5hngkZgZXqgOAzg==',
    };

    expect(new Keyring([secret], '').open(stored, 'row')).toEqual({ text: 'paid' });
  });

  it('open a reason and a description, each under the name of its column', () => {
    const keyring = new Keyring([secret], '');
    const sealedFor = (place: string) => keyring.seal({ json: '"Zoë"' }, place);

    expect(openReason(keyring, { id: 'a', reason: sealedFor('a reason') })).toBe('Zoë');
    expect(openDescription(keyring, { id: 'a', description: sealedFor('a description') })).toBe(
      'Zoë',
    );
  });

  it("keep the keys that providers are sent, and the ledger's ids", () => {
    const entry = 'ccc1e8b22b9a673fd220d9faa478de54';

    expect(effectKeyOf(entry, 'charge', 0)).toBe('f86b9bffd41953a90def47bb17552491');
    expect(followUpOriginOf(effectKeyOf(entry, 'charge', 0), 'confirmed')).toBe(
      '2e3f19cfbe7dfae093349f212a02ecb3',
    );
    expect(downstreamKeyOf(entry, 'charge')).toBe(
      'aacd88bacaf94c609135967781468c1c-281f3c4d61a4f301',
    );
    expect(callIdOf(downstreamKeyOf(entry, 'charge'))).toBe('b3689c11a6814b58c61f76a7ae25b1ff');
    expect(businessScopeOf('alice', 'orders.create', '7')).toBe('454b6d96107a1330d9b4f2ad2ec690f7');
    expect(intentIdOf('token')).toBe('1567675e747d2fe67fa9ee7358238561');
  });

  it('open a payload that an earlier release stored', () => {
    const contents = openPayload(new Keyring(undefined, ''), 'row', { json: '{"a":1}' });
    expect(contents).toEqual({ payload: { a: 1 } });
  });

  it('publish a payload as the whole fingerprint of a job', () => {
    const job = resolveOperation(
      { name: 'bill', options: {}, owner: '', handlerKind: 'payload' },
      {},
    );

    expect(contractOf(job).fingerprint).toEqual(['body']);
  });
});
