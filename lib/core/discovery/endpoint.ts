import type { Type } from '@nestjs/common';
import type { HandlerKind, Operation } from '../operation/operation.js';
import { isSse, kindOf, receivesStream } from '../transports/nest/handler-metadata.js';
import type { Declaration } from './declarations.js';

/** A method of a controller or provider. */
export interface Member {
  readonly type: Type;
  readonly method: string;
  readonly handler: object;
  /** Where it is, for errors. */
  readonly owner: string;
}

/** A route, mutation or message handler that is to be protected. */
export interface Endpoint extends Member {
  /** Whether a decorator gave the operation its name. */
  readonly isNamed: boolean;
  readonly operation: Operation;
}

/** It throws for a decorated method that cannot be protected. */
export function recordableKindOf(
  { handler, owner }: Member,
  { named, options }: Declaration,
): HandlerKind {
  if (isSse(handler)) {
    throw new Error(
      `${owner} is @Idempotent and @Sse, but a stream of events has no single response to record. ` +
        `Remove @Idempotent, or move its writes to a route of their own.`,
    );
  }
  const kind = kindOf(handler);
  if (!kind) {
    throw new Error(
      `${owner} is @Idempotent, but is not a route, a GraphQL mutation or a message handler, so ` +
        `nothing would protect it. Call IdempotencyService.run() in it instead.`,
    );
  }
  if (receivesStream(handler) && !options.key) {
    throw new Error(
      `${owner} is @Idempotent, but receives a stream, so a retry could not be told from another ` +
        `call with its key. Call IdempotencyService.run() for each message instead.`,
    );
  }
  if (kind !== 'route' && !named) {
    throw new Error(
      `${owner} is @Idempotent with no name, and has no path to take one from. Give it one, as in ` +
        `@Idempotent('orders.create').`,
    );
  }
  return kind;
}
