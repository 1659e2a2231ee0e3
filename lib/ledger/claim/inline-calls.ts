import type { CommitPlan } from '../../core/keys/claim-result.js';
import type { LedgerTerms } from '../../core/operation/operation.js';
import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { callIdOf, downstreamKeyOf, inlineEffectIdOf } from '../identities.js';
import { isInline, isSettled } from '../status/derived-columns.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { newEffect } from './new-effect.js';

/** A provider has acted by the time a name is saved, so it must suit every database. */
const STORABLE_NAME = /^[ -~]{1,100}$/;

/** A call that the running attempt has made. It has no key if the handler asked for none. */
interface Call {
  readonly key: string | null;
  readonly name?: string;
  refused: boolean;
  /** An unnamed refusal came while it and another call were open, so it may be the refused one. */
  mayBeRefused?: boolean;
}

/**
 * The calls that a handler makes in line, each of which has a row among its entry's effects.
 *
 * `downstreamKey()` cannot wait for a write. So an attempt first stores one unnamed, unknown call,
 * and exchanges that for its real calls when it ends. If it dies, the unnamed call remains.
 */
export class InlineCalls {
  /** The unnamed call that this attempt stored, unless an earlier attempt left one. */
  readonly placeholder?: IdempotencyEffect;
  private readonly earlier: IdempotencyEffect[];
  private readonly inherited?: IdempotencyEffect;
  private readonly asked = new Map<string, Call>();
  /** Stands for the call of a handler that has asked for no key. */
  private readonly keyless: Call = { key: null, refused: false };

  constructor(
    private readonly editable: EditableEntry,
    private readonly external: NonNullable<LedgerTerms['external']>,
  ) {
    this.earlier = editable.effects.filter(isInline);
    this.inherited = this.earlier.find(
      (row) => row.downstreamKey === null && row.state !== 'failed',
    );
    if (!this.inherited) this.placeholder = addCall(editable, external.authority, { key: null });
  }

  /** Whether no call, of this attempt or an earlier one, is in doubt. */
  get isCertain(): boolean {
    return (
      this.made.every(({ refused }) => refused) &&
      this.earlier.every((row) => isSettled(row) || this.asked.has(row.downstreamKey ?? ''))
    );
  }

  /** Without `keyed`, a handler that asked for no key may have called all the same. */
  private get made(): Call[] {
    return this.asked.size > 0 || this.external.keyed ? [...this.asked.values()] : [this.keyless];
  }

  keyFor(name: string): string {
    const key = downstreamKeyOf(this.editable.entry.id, name);
    this.asked.set(key, { key, name, refused: false });
    return key;
  }

  /**
   * Without a `name`, the only call that is open. A guess among several could hide a charge, so it
   * settles none of them. A call that this attempt has not made stays as it is.
   */
  refuse(name: string | undefined): void {
    if (name !== undefined) {
      const call = this.asked.get(downstreamKeyOf(this.editable.entry.id, name));
      if (call) call.refused = true;
      return;
    }
    const calls = this.asked.size > 0 ? [...this.asked.values()] : [this.keyless];
    const open = calls.filter(({ refused }) => !refused);
    for (const call of open) {
      if (open.length === 1 && !call.mayBeRefused) call.refused = true;
      else call.mayBeRefused = true;
    }
  }

  /** Brings the entry's calls up to date with how the attempt ended. */
  finish(plan: CommitPlan): void {
    const { editable, asked, earlier, placeholder, inherited } = this;
    const hasRun = plan.handlerEntered || asked.size > 0;
    // An interceptor answered in the handler's place, which says nothing about the provider.
    if (!hasRun && plan.response) return;

    const succeeded = plan.response !== undefined && !plan.failed;
    // A passing refusal, such as a 429, says nothing about an earlier request under the same key.
    const isRefusalFinal = plan.response !== undefined || plan.isRecordable === true;
    let calls = hasRun ? this.made.filter(({ refused }) => !refused || isRefusalFinal) : [];
    const happened: IdempotencyEffect[] = [];
    if (asked.size === 0 && earlier.length > 0) {
      // A retry that succeeds without a call has found the earlier ones done.
      if (succeeded && !this.keyless.refused)
        happened.push(...earlier.filter((row) => !isSettled(row)));
      calls = calls.filter(({ refused }) => !refused && !succeeded && !inherited);
    }

    // Only a success can account for what a dead attempt did.
    const hasActed = succeeded && calls.some(({ refused }) => !refused);
    let spare = placeholder ?? (hasActed ? inherited : undefined);
    const isOnlyCall = calls.length === 1 && earlier.every((row) => row === spare);
    for (const call of calls) {
      let row = earlier.find(
        ({ downstreamKey }) => call.key !== null && downstreamKey === call.key,
      );
      if (!row && spare && (isOnlyCall || call.key === null)) {
        [row, spare] = [spare, undefined];
        editable.changeEffect(row, { downstreamKey: call.key });
      }
      // The unnamed call already stands for every call in doubt.
      if (!row && inherited?.state === 'unknown' && !call.refused && !succeeded) continue;
      row ??= addCall(editable, this.external.authority, call);
      if (row.state === 'confirmed') continue;
      if (call.refused) editable.settleEffect(row, 'failed');
      else if (succeeded && !call.mayBeRefused) happened.push(row);
      else editable.changeEffect(row, { state: 'unknown', settledAt: null });
    }
    if (spare && !isSettled(spare)) editable.effects.splice(editable.effects.indexOf(spare), 1);

    const rows = editable.effects.filter(isInline);
    const isReferenced =
      rows.filter((row) => row.state === 'confirmed').length + happened.length === 1;
    const reference = isReferenced ? editable.entry.reference : null;
    for (const row of happened) editable.settleEffect(row, 'confirmed', reference ?? undefined);
    if (rows.length > 1) for (const row of rows) this.showName(row);
  }

  /** An operation's only call goes by its authority. Each of several goes by its own name. */
  private showName(row: IdempotencyEffect): void {
    if (row.downstreamKey === null) return;
    const given = this.asked.get(row.downstreamKey)?.name ?? '';
    const name = STORABLE_NAME.test(given) ? given : row.name;
    this.editable.changeEffect(row, { name });
  }
}

/** Adds the row of a call that may have been made. It still has to be inserted. */
export function addCall(
  editable: EditableEntry,
  authority: string,
  { key }: Pick<Call, 'key'>,
): IdempotencyEffect {
  const { entry, effects, now } = editable;
  const firstId = inlineEffectIdOf(entry.id);
  const position = effects.reduce((next, effect) => Math.max(next, effect.position + 1), 0);
  const unnamedId = effects.some(({ id }) => id === firstId)
    ? callIdOf(`${firstId}-${position}`)
    : firstId;
  const id = key === null ? unnamedId : callIdOf(key);
  const row: IdempotencyEffect = {
    ...newEffect(editable, {
      id,
      position,
      mode: 'inline',
      name: authority,
      authority,
      payload: null,
    }),
    downstreamKey: key,
    state: 'unknown',
    tries: 1,
    dueAt: null,
    firstSentAt: now,
    lastSentAt: now,
  };
  effects.push(row);
  return row;
}

/**
 * The call that a webhook or a person means by a downstream key. `'new'` if it has no row, although
 * an attempt that died may have made it.
 */
export function callFor(
  { entry, effects }: EditableEntry,
  key: string,
  state: 'confirmed' | 'failed',
): IdempotencyEffect | 'new' | undefined {
  const named = effects.find(({ downstreamKey }) => downstreamKey === key);
  if (named) return named;
  const unnamed = effects.filter((row) => isInline(row) && row.downstreamKey === null);
  const open = unnamed.find((row) => !isSettled(row));
  // That one call was refused does not show that the attempt made no other.
  if (open) return state === 'confirmed' ? open : 'new';
  return (
    unnamed[0] ?? (entry.local === 'unfinished' && entry.state !== 'failed' ? 'new' : undefined)
  );
}
