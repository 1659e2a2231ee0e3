import { Injectable } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import { BulkDecisions } from '../../ledger/decisions/bulk-decisions.js';
import { commandOf, type DecideOptions } from '../../ledger/decisions/command.js';
import { Decisions } from '../../ledger/decisions/decisions.js';
import { EffectHandlers, type Settlement } from '../../ledger/decisions/effect-handlers.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { effectIdsIn } from '../../ledger/identities.js';
import { LedgerError } from '../../ledger/ledger.error.js';
import { Reviews } from '../../ledger/review/reviews.js';
import { isInline, isSettled } from '../../ledger/status/derived-columns.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { canBeOverruled } from '../machine/effect-machine.js';
import { EffectRepository } from '../storage/effect.repository.js';
import { storableReference } from '../storage/reference.js';
import { HandlerRegistry } from '../worker/handler.registry.js';

type PersonsWord = Pick<DecideOptions, 'by' | 'reason' | 'reference' | 'override'>;

/** Finds effects by their key or name, and passes on what a provider or a person says of them. */
@Injectable()
export class EffectReviews {
  constructor(
    private readonly tables: LedgerTables,
    private readonly reviews: Reviews,
    private readonly decisions: Decisions,
    private readonly bulk: BulkDecisions,
    private readonly effects: EffectRepository,
    private readonly registry: HandlerRegistry,
    private readonly handlers: EffectHandlers,
  ) {}

  /** The provider's own word, as in a webhook. It prevails over a person's, and may be repeated. */
  async report(key: string, given: Settlement): Promise<void> {
    const settlement = { ...given, reference: storableReference(given.reference) };
    const found = await this.find(key);
    // An external call is judged by the entry's other effects too.
    const target = { entryId: found.entryId, effectIds: isInline(found) ? undefined : [found.id] };
    await this.reviews.withLockedEntry(target, async (editable, transaction) => {
      const effect = await this.lockedEffect(editable, found, key, given.state, transaction);
      await this.record(editable, effect, settlement, transaction);
    });
    this.handlers.wake(found);
  }

  /** A person's word, under the ledger's rules. */
  async settle(key: string, state: Settlement['state'], word: PersonsWord): Promise<void> {
    const found = await this.find(key);
    const command = commandOf({
      ...word,
      id: found.entryId,
      action: state === 'confirmed' ? 'confirm' : 'fail',
      effect: found.id,
      reference: storableReference(word.reference),
    });
    await this.decisions.decide(command, ({ own, transaction }) =>
      this.lockedEffect(own.editable, found, key, state, transaction),
    );
  }

  /** Retries each effect of a name that has stalled and is safe. Gives their number. */
  async retryAll(name: string, by: string | undefined): Promise<number> {
    this.tables.assertExist('EffectOutbox.retry()');
    const entryIds = new Set<string>();
    for await (const batch of this.effects.unfinished(name))
      for (const { entryId } of batch) entryIds.add(entryId);
    return this.bulk.retryStalled([...entryIds], name, by);
  }

  private async record(
    editable: EditableEntry,
    effect: IdempotencyEffect,
    settlement: Settlement,
    transaction: QueryRunner,
  ): Promise<void> {
    const { state, reference } = settlement;
    const isPersonsWord = effect.correctableUntil !== null;
    if (state === 'confirmed' && canBeOverruled(effect)) {
      const handler = isInline(effect) ? undefined : this.registry.named(effect.name);
      return this.effects.overrule(editable, effect, reference, handler, transaction);
    }
    if (effect.state === state) return isPersonsWord ? editable.makeFinal(effect) : undefined;
    if (isSettled(effect) && !isPersonsWord) {
      throw new LedgerError(
        'conflict',
        `This effect is settled as "${effect.state}", which is final.`,
      );
    }
    if (!isPersonsWord && state === 'failed' && this.handlers.isBeingTried(effect, editable.now)) {
      throw new LedgerError(
        'in_progress',
        'This effect is being tried, and may yet succeed. Wait for that try to end.',
      );
    }
    this.handlers.settle(editable, effect, settlement, false);
    editable.addDecision(`effect_${state}`, {}, effect.id);
    if (isPersonsWord) editable.raise('contradicted', effect.id);
  }

  private async lockedEffect(
    editable: EditableEntry,
    found: IdempotencyEffect,
    key: string,
    state: Settlement['state'],
    transaction: QueryRunner,
  ): Promise<IdempotencyEffect> {
    const effect =
      isInline(found) && key !== found.id
        ? await this.reviews.callToSettle(editable, key, state, transaction)
        : editable.effects.find(({ id }) => id === found.id);
    if (!effect) throw notFound();
    return effect;
  }

  private async find(key: string): Promise<IdempotencyEffect> {
    for (const id of effectIdsIn(key)) {
      const found = await this.effects.find(id);
      if (found) return found.effect;
    }
    throw notFound();
  }
}

function notFound(): LedgerError {
  return new LedgerError('not_found', 'The ledger has no effect with this key.');
}
