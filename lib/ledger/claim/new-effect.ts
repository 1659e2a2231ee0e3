import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { referenceColumns } from '../identities.js';
import type { EditableEntry } from '../storage/editable-entry.js';

type Given = Pick<IdempotencyEffect, 'id' | 'position' | 'mode' | 'name' | 'authority' | 'payload'>;

/** The row of an effect that has not been tried. */
export function newEffect({ entry, now }: EditableEntry, given: Given): IdempotencyEffect {
  return {
    ...referenceColumns(null),
    entryId: entry.id,
    state: 'pending',
    tries: 0,
    token: null,
    downstreamKey: null,
    dueAt: now,
    createdAt: now,
    firstSentAt: null,
    lastSentAt: null,
    settledAt: null,
    reason: null,
    failingSince: null,
    settledCallTries: null,
    settledCallDueAt: null,
    correctableUntil: null,
    payment: null,
    label: null,
    destination: null,
    sequence: null,
    sequencePosition: null,
    blockedSince: null,
    heldSince: null,
    unverifiedSince: null,
    lookupDueAt: null,
    ...given,
  };
}
