import { Injectable } from '@nestjs/common';
import { In, type QueryRunner } from 'typeorm';
import type { IdempotencyDecision } from '../../ledger/entities/decision.entity.js';
import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import { businessScopeOf, businessTagsOf } from '../../ledger/identities.js';
import { Intents, isOpenIntent } from '../../ledger/review/intents.js';
import { ReviewLocks } from '../../ledger/review/review-locks.js';
import { Reviews } from '../../ledger/review/reviews.js';
import type { AuthorAndReason } from '../../ledger/review/signature.js';
import type { EditableEntry } from '../../ledger/storage/editable-entry.js';
import { EntryRepository } from '../../ledger/storage/entry.repository.js';
import { EffectReviews } from '../../outbox/effect-reviews.js';
import { idOf } from '../../protocol/identity.js';
import { refused, type Command, type Outcome } from './command.js';
import { RUNNING } from './messages.js';
import type { Facts, Try } from './rules.js';

/** All that a command is judged by, read under locks that last until its changes commit. */
export interface Case extends Facts {
  readonly editable: EditableEntry;
  /** The one that the command names. */
  readonly effect?: IdempotencyEffect;
  readonly history: IdempotencyDecision[];
  readonly transaction: QueryRunner;
  /** Revokes the open intents of every try at the business id, or only the one with this id. */
  revoke(signature: AuthorAndReason, id?: string): Promise<void>;
}

const NOT_FOUND: Outcome = { status: 404, message: 'There is no record of this any more.' };

@Injectable()
export class Cases {
  constructor(
    private readonly entries: EntryRepository,
    private readonly reviews: Reviews,
    private readonly intents: Intents,
    private readonly locks: ReviewLocks,
    private readonly effects: EffectReviews,
  ) {}

  async decide(command: Command, decide: (it: Case) => Promise<Outcome>): Promise<Outcome> {
    const { entryId, action, reference } = command;
    const [entry] = await this.entries.findBy({ id: entryId });
    if (!entry) return NOT_FOUND;
    const { account, operation, businessId } = entry;

    const locks = reference === undefined ? [] : [idOf('reference', reference.toLowerCase())];
    // These change what a new key may do, so no attempt may be acting on what it read before.
    if (action === 'authorize' || action === 'revoke' || action === 'correct') {
      locks.push(businessScopeOf(account, operation, businessId));
      const unspent = businessId === null ? await this.intents.findBy({ entryId }) : [];
      locks.push(...unspent.filter(({ spentBy }) => spentBy === null).map(({ id }) => id));
    }
    let effect: IdempotencyEffect | undefined;
    const outcome = await this.locks.hold(locks, async () => {
      const tags = businessId !== null && businessTagsOf(account, operation, businessId);
      const ids = (tags ? await this.entries.findBy(tags) : [entry]).map(({ id }) => id);
      return this.entries.edit(ids, async (tries, transaction) => {
        const found = await this.read(command, tries, transaction);
        if (!found) return NOT_FOUND;
        effect = found.effect;
        return (await this.reviews.isRunning(found.editable, transaction))
          ? refused(RUNNING)
          : decide(found);
      });
    });
    if (effect) this.effects.wake(effect);
    return outcome;
  }

  private async read(
    command: Command,
    tries: EditableEntry[],
    transaction: QueryRunner,
  ): Promise<Case | undefined> {
    const editable = tries.find(({ entry }) => entry.id === command.entryId);
    if (!editable) return undefined;
    const ids = tries.map(({ entry }) => entry.id);
    const intents = await this.intents.findBy({ entryId: In(ids) }, transaction);
    const tryOf = ({ entry, effects }: EditableEntry): Try => ({
      entry,
      effects,
      intents: intents.filter(({ entryId }) => entryId === entry.id),
    });
    const revoke = async (signature: AuthorAndReason, only?: string): Promise<void> => {
      for (const issuer of tries) {
        const open = tryOf(issuer).intents.filter((intent) => isOpenIntent(intent, issuer.now));
        for (const { id } of open.filter((intent) => intent.id === (only ?? intent.id)))
          await this.intents.end(issuer, id, signature, transaction);
      }
    };
    return {
      ...tryOf(editable),
      now: editable.now,
      others: tries.filter((each) => each !== editable).map(tryOf),
      handlers: this.effects,
      editable,
      effect: editable.effects.find(({ id }) => id === command.effect),
      history: await this.reviews.history(command.entryId, transaction),
      transaction,
      revoke,
    };
  }
}
