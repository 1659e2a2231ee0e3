import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { effectKeyOf } from '../identities.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { newEffect } from './new-effect.js';

interface Enqueued extends Pick<IdempotencyEffect, 'id' | 'name' | 'authority' | 'payload'> {
  /** Milliseconds from the commit until it is due. */
  readonly delay: number;
}

/** The effects that a running attempt has enqueued, which are written when it commits. */
export class EnqueuedEffects {
  private readonly enqueued = new Map<string, Enqueued>();
  private readonly counts = new Map<string, number>();
  private closed = false;

  /** Their keys derive from `parentId`. */
  constructor(private readonly parentId: string) {}

  get size(): number {
    return this.enqueued.size;
  }

  /** `payloadFor` is given the effect's key. */
  add(
    { name, authority, delay }: Omit<Enqueued, 'id' | 'payload'>,
    payloadFor: (key: string) => object,
  ): { key: string; withdraw: () => void } {
    if (this.closed) {
      throw new Error(
        `Effect "${name}" came after its attempt had ended. Await enqueue() in the handler.`,
      );
    }
    // A withdrawn effect gives its position back, or a retried inner transaction would change the key.
    const keyAt = (at: number): string => effectKeyOf(this.parentId, name, at);
    let position = this.counts.get(name) ?? 0;
    while (this.enqueued.has(keyAt(position))) position++;
    const id = keyAt(position);
    this.enqueued.set(id, { id, name, authority, delay, payload: payloadFor(id) });
    this.counts.set(name, position + 1);
    const withdraw = (): void => {
      this.enqueued.delete(id);
      this.counts.delete(name);
    };
    return { key: id, withdraw };
  }

  /** Gives the rows to add to `editable`, and refuses any more effects. */
  close(editable: EditableEntry): IdempotencyEffect[] {
    this.closed = true;
    const elapsed = Math.ceil(performance.now() - editable.readAt);
    let position = [...editable.effects, ...editable.others].reduce(
      (last, effect) => Math.max(last, effect.position),
      0,
    );
    return [...this.enqueued.values()].map(({ delay, ...given }) => ({
      ...newEffect(editable, { ...given, mode: 'outbox', position: ++position }),
      ...(delay > 0 && { dueAt: editable.now + elapsed + delay }),
    }));
  }
}
