import type { Identifier } from '../idempotency.options.js';
import { ANONYMOUS } from '../protocol/identity.js';
import { textOf } from './identifier.js';
import type { Operation } from './operation.js';

/**
 * Metadata by which a handler names itself. A tracer such as OpenTelemetry's gives Nest a wrapper in
 * the handler's place, and copies the metadata to it.
 */
export const REGISTERED_AS = Symbol.for('nestjs-typeorm-idempotency.registered-as');

/** The operations of one app, by name and by the handler that declares them. */
export class OperationRegistry {
  /** The headers that carry their keys, in lower case. */
  readonly keyHeaders = new Set<string>();
  private readonly byName = new Map<string, Operation>();
  private readonly byHandler = new Map<unknown, Operation>();

  add(operation: Operation, handler?: object): void {
    if (handler) {
      Reflect.defineMetadata(REGISTERED_AS, handler, handler);
      this.byHandler.set(handler, operation);
      this.keyHeaders.add(operation.header.toLowerCase());
    }
    if (!this.byName.has(operation.name)) this.byName.set(operation.name, operation);
  }

  named(name: string): Operation | undefined {
    return this.byName.get(name);
  }

  of(handler: object): Operation | undefined {
    return this.byHandler.get(Reflect.getOwnMetadata(REGISTERED_AS, handler));
  }

  /** The stored accounts that an app may mean. `'anonymous'` can also be a real account's id. */
  accountsFor(account: Identifier, operation: string): string[] {
    const id = textOf(account, 'The account');
    if (id !== 'anonymous') return [id];
    const declared = this.named(operation);
    if (!declared) return [id, ANONYMOUS];
    return [declared.account === 'anonymous' ? ANONYMOUS : id];
  }

  all(): Operation[] {
    return [...this.byName.values()];
  }
}
