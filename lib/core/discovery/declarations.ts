import type { Type } from '@nestjs/common';
import type { IdempotentOptions } from '../idempotency.options.js';
import type { Enhancers } from '../transports/nest/enhancers.js';

const DECLARATION = Symbol.for('nestjs-typeorm-idempotency.declaration');

/** What a decorator says of a method, or of each POST and PATCH route of a class. */
export interface Declaration extends Enhancers {
  /** Absent where the operation is named by its route. */
  readonly named?: { name: string };
  readonly options: IdempotentOptions;
}

export const SKIPPED = 'skipped';

/** A method's is kept on the prototype, where no later decorator can lose it by replacing the method. */
export function declare(
  declaration: Declaration | typeof SKIPPED | undefined,
  target: object,
  property?: string | symbol,
): void {
  const earlier: unknown = Reflect.getOwnMetadata(DECLARATION, target, property as string);
  if (earlier && typeof earlier !== typeof declaration) {
    const owner = property
      ? `${target.constructor.name}.${String(property)}`
      : (target as Type).name;
    throw new Error(`${owner} has both @Idempotent and @SkipIdempotency. Remove one of them.`);
  }
  Reflect.defineMetadata(DECLARATION, declaration, target, property as string);
}

/** The declaration that a class has or inherits. */
export function classDeclarationOf(type: Type): Declaration | typeof SKIPPED | undefined {
  return Reflect.getMetadata(DECLARATION, type) as Declaration | undefined;
}

/** The declaration of the method that `prototype` has or inherits. An override needs its own. */
export function declarationOf(
  prototype: object | null,
  method: string,
): Declaration | typeof SKIPPED | undefined {
  if (!prototype) return undefined;
  if (!Object.hasOwn(prototype, method)) {
    return declarationOf(Object.getPrototypeOf(prototype) as object | null, method);
  }
  return Reflect.getOwnMetadata(DECLARATION, prototype, method) as Declaration | undefined;
}
