import type { IdempotencyEffect } from '../entities/effect.entity.js';
import { effectKeyOf } from '../identities.js';
import type { EditableEntry } from '../storage/editable-entry.js';
import { newEffect } from './new-effect.js';

/** An attempt keeps its effects in memory until it commits. */
const MAX_EFFECTS = 50_000;
const MAX_MEBIBYTES = 64;

type Columns = 'name' | 'authority' | 'payment' | 'label' | 'sequence' | 'destination';

/** An effect as `enqueue()` was given it. */
export interface EffectRequest extends Pick<IdempotencyEffect, Columns> {
  /** Milliseconds from the commit until it is due. */
  readonly delay: number;
  /** The size of its payload as JSON. */
  readonly bytes: number;
  /** Gives the payload as it is stored under the effect's key. */
  readonly seal: (key: string) => object;
}

type Enqueued = Pick<IdempotencyEffect, 'id' | 'payload' | Columns> & { readonly delay: number };

/** The effects that a running attempt has enqueued, which are written when it commits. */
export class EnqueuedEffects {
  private readonly enqueued = new Map<string, Enqueued>();
  /** For each name, a position below which all are taken. */
  private readonly nextPositions = new Map<string, number>();
  private bytes = 0;
  private closed = false;

  /** Their keys derive from `parentId`. */
  constructor(private readonly parentId: string) {}

  get size(): number {
    return this.enqueued.size;
  }

  get hasDelays(): boolean {
    return [...this.enqueued.values()].some(({ delay }) => delay > 0);
  }

  add({ bytes, seal, ...given }: EffectRequest): { key: string; withdraw: () => void } {
    const { name } = given;
    this.assertRoom(name, bytes);
    let position = this.nextPositions.get(name) ?? 0;
    let id = effectKeyOf(this.parentId, name, position);
    while (this.enqueued.has(id)) id = effectKeyOf(this.parentId, name, ++position);
    this.enqueued.set(id, { ...given, id, payload: seal(id) });
    this.nextPositions.set(name, position + 1);
    this.bytes += bytes;

    // It gives its position back, or a retried inner transaction would change the key.
    const withdraw = (): void => {
      this.enqueued.delete(id);
      this.nextPositions.set(name, Math.min(position, this.nextPositions.get(name) ?? 0));
      this.bytes -= bytes;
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

  private assertRoom(name: string, bytes: number): void {
    if (this.closed) {
      throw new Error(
        `Effect "${name}" came after its attempt had ended. Await enqueue() in the handler.`,
      );
    }
    if (this.size >= MAX_EFFECTS || this.bytes + bytes > MAX_MEBIBYTES * 1024 * 1024) {
      throw new RangeError(
        `Effect "${name}" was not enqueued: one attempt can have ${MAX_EFFECTS} effects, whose ` +
          `payloads total ${MAX_MEBIBYTES} MiB. Enqueue ids in place of data, or split the work ` +
          `into several attempts.`,
      );
    }
  }
}
