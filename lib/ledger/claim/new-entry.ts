import type { Keyring } from '../../core/keys/keyring.js';
import { originHashesOf } from '../../core/keys/stored-origin.js';
import type { Delivery } from '../../core/operation/delivery.js';
import type { LedgerTerms } from '../../core/operation/operation.js';
import { tagOf } from '../../protocol/identity.js';
import { commitmentOf } from '../commitments.js';
import { sealDescription } from '../description.js';
import type { IdempotencyEntry, LocalState } from '../entities/entry.entity.js';
import { businessTagsOf } from '../identities.js';

export interface EntrySource {
  readonly id: string;
  readonly scope: string;
  readonly origin: IdempotencyEntry['origin'];
  readonly now: number;
  readonly delivery: Delivery;
  readonly ledger: LedgerTerms;
  readonly intentId?: string;
  readonly commitments: Keyring;
  readonly keyring: Keyring;
}

export function newEntry(local: LocalState, source: EntrySource): IdempotencyEntry {
  const { id, scope, now, delivery, ledger } = source;
  const { account, key, businessId, operation } = delivery;
  const { startsAt, duration } = ledger.retention;
  const intentId = local === 'unknown' ? undefined : source.intentId;
  // With no business id, the intent stands in for one in the unique index.
  const subject = businessId ?? intentId;
  const tags = subject === undefined ? null : businessTagsOf(account, scope, subject);
  return {
    id,
    accountTag: tagOf(account),
    keyTag: tagOf(key),
    businessTag: tags?.businessTag ?? null,
    businessScope: tags?.businessScope ?? null,
    permit: tags && (intentId ? tagOf(intentId) : '0'),
    reference: null,
    referenceTag: null,
    acceptedAt: now,
    retention: duration,
    retainUntil: startsAt === 'acceptance' ? now + duration : null,
    sweepAt: null,
    attentionSince: null,
    version: 0,
    responseStatus: null,
    account,
    operation: operation.name,
    scope: scope === operation.name ? null : scope,
    businessId: businessId ?? null,
    commitment: commitmentOf(source.commitments, id, delivery),
    local,
    state: 'unknown',
    hold: null,
    freeOnRefusal: ledger.freeOnRefusal ? 1 : null,
    follows: null,
    origin: source.origin,
    originHashes: originHashesOf(delivery),
    description: sealDescription(source.keyring, id, delivery),
    alert: null,
  };
}
