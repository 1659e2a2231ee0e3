import { Keyring } from '../../lib/keys/keyring.js';
import { openDescription } from '../../lib/ledger/description.js';
import {
  businessScopeOf,
  callIdOf,
  downstreamKeyOf,
  effectKeyOf,
  followUpOriginOf,
  intentIdOf,
} from '../../lib/ledger/identities.js';
import { openReason } from '../../lib/outbox/reason.js';
import { openPayload } from '../../lib/outbox/payload.js';
import { contractOf } from '../../lib/operation/operation.contract.js';
import { resolveOperation } from '../../lib/operation/operation.js';
import { digestContent } from '../../lib/protocol/fingerprint.js';
import { keyId, tagOf } from '../../lib/protocol/identity.js';

// Rows outlive releases. If one of these changes, a retry that spans an upgrade runs again or is
// refused. The values were worked out apart from this code.
describe('stored formats', () => {
  const secret = 'k'.repeat(32);
  const digest = digestContent({
    method: 'POST',
    params: { id: '7' },
    query: { dry: '1' },
    body: { sku: 'libro é', quantity: 1 },
  });

  it("keep a key's id and an account's tag", () => {
    expect(keyId('alice', 'orders.create', 'order-1')).toBe('ccc1e8b22b9a673fd220d9faa478de54');
    expect(tagOf('alice')).toBe('1799774933764404752');
  });

  it('keep the fingerprint, plain and keyed', () => {
    expect(new Keyring(undefined, '').fingerprint(digest)).toBe(
      '1::aZVgkh9erE_4TiO3Z-zrwJuW9R8Zig0j',
    );
    expect(new Keyring([secret], '').fingerprint(digest)).toBe(
      '1:77d4a455:ykFUPgP2DedzdEa_YW9L-gf2zOGh5gCy',
    );
  });

  it('say nothing of a fingerprint of a later version', () => {
    const keyring = new Keyring(undefined, '');

    expect(keyring.compare(keyring.fingerprint(digest).replace('1', '2'), digest)).toBe('unknown');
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
