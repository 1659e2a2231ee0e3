import { randomBytes } from 'node:crypto';
import { EnqueuedEffects } from '../../ledger/claim/enqueued-effects.js';
import type { IdempotencyEntry } from '../../ledger/entities/entry.entity.js';
import { referenceColumns } from '../../ledger/identities.js';
import { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { tagOf } from '../../protocol/identity.js';

interface Owner {
  readonly operation: string;
  readonly account?: string;
  readonly key?: string;
  readonly retention: number;
}

/**
 * The entry of effects that were enqueued without a ledger, so that they are reviewed and swept like
 * any other. No key finds it: its id is random, since a caller's key may come again after its window.
 */
export class OwnEntry {
  private readonly id = randomBytes(16).toString('hex');
  readonly effects = new EnqueuedEffects(this.id);

  constructor(private readonly owner: Owner) {}

  /** Gives the entry with its effects, ready to be inserted. */
  close(now: number): EditableEntry {
    const editable = new EditableEntry(this.rowAt(now), [], now);
    editable.effects.push(...this.effects.close(editable));
    editable.updateDerivedColumns();
    return editable;
  }

  private rowAt(now: number): IdempotencyEntry {
    const { operation, account = '', key = '', retention } = this.owner;
    return {
      id: this.id,
      account,
      accountTag: tagOf(account),
      keyTag: tagOf(key),
      operation,
      businessId: null,
      businessTag: null,
      businessScope: null,
      permit: null,
      ...referenceColumns(null),
      acceptedAt: now,
      retention,
      retainUntil: now + retention,
      sweepAt: null,
      attentionSince: null,
      version: 0,
      responseStatus: null,
      commitment: '',
      local: 'committed',
      state: 'partial',
      hold: null,
      freeOnRefusal: null,
      follows: null,
      scope: null,
      origin: null,
      originHashes: null,
      description: null,
      alert: null,
    };
  }
}
