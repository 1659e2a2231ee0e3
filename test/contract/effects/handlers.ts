import { EffectHandler, EffectNotSentError, EffectRefusedError } from 'nestjs-typeorm-idempotency';
import { checkpoint } from '../../support/fixture.js';

export const KINDS = ['deduplicating', 'plain'] as const;
export type Kind = (typeof KINDS)[number];
type Options = Partial<Parameters<typeof EffectHandler>[1]> & { name?: string; lookup?: false };

export function sendCharge(url: string, key: string, payload: object, signal?: AbortSignal) {
  const headers = { 'idempotency-key': key };
  return fetch(url, { method: 'POST', headers, body: JSON.stringify(payload), signal });
}

/** A handler as an app would write it. It is named for its kind of provider, unless told otherwise. */
export function handlerFor(provider: { url: string }, kind: Kind, options: Options = {}) {
  const { name = kind, lookup: _lookup, ...declared } = options;
  @EffectHandler(name, {
    authority: `${kind}-payments`,
    window: kind === 'plain' ? 0 : '24h',
    backoff: { initial: 10, max: 40 },
    maxTries: 1000,
    ...declared,
  })
  class Charge {
    async deliver({ key, payload, signal }) {
      await checkpoint('before sending');
      const url = `${provider.url}/${kind}`;
      const response = await sendCharge(url, key, payload, signal).catch((error) => {
        if (error.cause?.code === 'ECONNREFUSED') throw new EffectNotSentError();
        // As careless as a real client library, so that the logs have something to leak.
        throw new Error(`Could not send ${JSON.stringify(payload)}`, { cause: error });
      });
      if (response.status === 429) throw new EffectNotSentError(JSON.stringify(payload));
      if (response.status === 402) throw new EffectRefusedError(JSON.stringify(payload));
      const { id } = await response.json();
      await checkpoint('before saving');
      return { reference: payload.reference ?? id };
    }

    lookup = options.lookup === false ? undefined : lookup;
  }

  async function lookup({ key, signal }) {
    const response = await fetch(provider.url, { headers: { 'idempotency-key': key }, signal });
    const charge = await response.json();
    if (!charge) return { state: 'absent' };
    return { state: charge.declined ? 'failed' : 'confirmed', reference: charge.id };
  }
  return Charge;
}

export function bothHandlers(provider: { url: string }, options?: Options) {
  return KINDS.map((kind) => handlerFor(provider, kind, options));
}
