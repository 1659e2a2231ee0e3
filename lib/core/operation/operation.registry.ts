import { ANONYMOUS } from '../../protocol/identity.js';
import { scopeOfRoute } from '../../protocol/route-scope.js';
import type { Identifier } from '../idempotency.options.js';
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
  private readonly byScope = new Map<string, Operation>();
  private readonly byHandler = new Map<unknown, Operation>();

  add(operation: Operation, handler?: object): void {
    if (handler) {
      Reflect.defineMetadata(REGISTERED_AS, handler, handler);
      this.byHandler.set(handler, operation);
      this.keyHeaders.add(operation.header.toLowerCase());
      const [own, ...others] = operation.scopes;
      // One route's former name may be another's name today.
      for (const scope of others) if (!this.byScope.has(scope)) this.byScope.set(scope, operation);
      this.byScope.set(own, operation);
    }
    if (!this.byName.has(operation.name)) this.byName.set(operation.name, operation);
  }

  /** It also knows a route by the names that it had before, which rows and clients have kept. */
  named(name: string): Operation | undefined {
    return this.byName.get(name) ?? this.byScope.get(scopeOfRoute(name)) ?? this.byScope.get(name);
  }

  of(handler: object): Operation | undefined {
    return this.byHandler.get(Reflect.getOwnMetadata(REGISTERED_AS, handler));
  }

  /** The operation as each of the methods that declare it has it. */
  declarationsOf(name: string): Operation[] {
    const known = this.named(name)?.name;
    return [...this.byHandler.values()].filter((operation) => operation.name === known);
  }

  /** Every scope in which keys of this name may be stored, also if another app declares it. */
  scopesOf(name: string): string[] {
    const declared = this.declarationsOf(name).flatMap(({ scopes }) => scopes);
    return [...new Set([...declared, scopeOfRoute(name), name])];
  }

  /** Each other name that `named` knows, with the name of its operation. */
  aliases(): Record<string, string> {
    const others = [...this.byScope].filter(([scope]) => !this.byName.has(scope));
    return Object.fromEntries(others.map(([scope, { name }]) => [scope, name]));
  }

  /** The stored accounts that an app may mean. `'anonymous'` can also be a real account's id. */
  accountsFor(account: Identifier, operation: string): string[] {
    const id = textOf(account, 'The account');
    if (id !== 'anonymous') return [id];
    const declared = this.named(operation);
    if (!declared || declared.forGuests) return [id, ANONYMOUS];
    return [declared.account === 'anonymous' ? ANONYMOUS : id];
  }

  all(): Operation[] {
    return [...this.byName.values()];
  }
}
