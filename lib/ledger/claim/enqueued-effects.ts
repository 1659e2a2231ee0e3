import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { effectKeyOf } from '../identities.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { newEffect } from './new-effect.js';

/** The effects that a running attempt has enqueued, which are written when it commits. */
export class EnqueuedEffects {
  private readonly enqueued = new Map<string, IdempotencyEffect>();
  private readonly counts = new Map<string, number>();
  private positions = 0;
  private closed = false;

  constructor(private readonly editable: EditableEntry) {}

  /** `payloadFor` is given the effect's key. */
  add(
    name: string,
    authority: string,
    payloadFor: (key: string) => object,
  ): { key: string; withdraw: () => void } {
    if (this.closed) {
      throw new Error(
        `Effect "${name}" came after its attempt had ended. Await enqueue() in the handler.`,
      );
    }
    // A withdrawn effect gives its position back, or a retried inner transaction would change the key.
    const keyAt = (at: number): string => effectKeyOf(this.editable.entry.id, name, at);
    let position = this.counts.get(name) ?? 0;
    while (this.enqueued.has(keyAt(position))) position++;
    const id = keyAt(position);
    const effect = newEffect(this.editable, {
      id,
      position: ++this.positions,
      mode: 'outbox',
      name,
      authority,
      payload: payloadFor(id),
    });
    this.counts.set(name, position + 1);
    this.enqueued.set(id, effect);
    const withdraw = (): void => {
      this.enqueued.delete(id);
      this.counts.delete(name);
    };
    return { key: id, withdraw };
  }

  /** Gives the effects to write, and refuses any more. */
  close(): IdempotencyEffect[] {
    this.closed = true;
    return [...this.enqueued.values()];
  }
}
