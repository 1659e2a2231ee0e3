import {
  Inject,
  Injectable,
  Optional,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import type { Observable } from 'rxjs';
import { HandlerWatch } from '../attempt/handler-watch.js';
import type { Transport } from '../attempt/transport.js';
import { INTERCEPTOR } from '../idempotency.tokens.js';
import type { Operation } from '../operation/operation.js';
import type { OperationRegistry } from '../operation/operation.registry.js';
import { trackRequest } from './track-request.js';

const WATCH = Symbol.for('nestjs-typeorm-idempotency.handler-watch');

/** Not in a WeakMap, whose entries make the garbage collector keep each request for longer. */
type WatchedContext = ExecutionContext & { [WATCH]?: HandlerWatch };

/**
 * The outermost interceptor of the app. So a fingerprint is taken before any other can change the
 * request, and a replay passes none of them.
 */
export class IdempotencyInterceptor implements NestInterceptor {
  constructor(
    private readonly operations: OperationRegistry,
    private readonly transports: Readonly<Record<string, Transport | undefined>>,
  ) {}

  intercept(context: WatchedContext, next: CallHandler): Observable<unknown> {
    const operation = this.operations.of(context.getHandler());
    if (context[WATCH]) return next.handle();
    if (operation && !operation.isImplicit) {
      return this.deliver(operation, context, next, new HandlerWatch());
    }
    // The method may also handle messages, whose senders have no reason to send a key.
    return trackRequest(context, () =>
      operation && context.getType() === 'http'
        ? this.deliver(operation, context, next, new HandlerWatch())
        : next.handle(),
    );
  }

  /** For a call that reached its handler without passing `intercept`. */
  interceptLast(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const operation = this.operations.of(context.getHandler());
    if (!operation) throw unprotected(context, 'its class was not known when the app started');
    const handler = new HandlerWatch();
    return this.deliver(operation, context, { handle: () => handler.run(next) }, handler);
  }

  private deliver(
    operation: Operation,
    context: WatchedContext,
    next: CallHandler,
    handler: HandlerWatch,
  ): Observable<unknown> {
    const transport = this.transports[context.getType()];
    if (!transport) throw unprotected(context, `"${context.getType()}" calls are not supported`);
    context[WATCH] = handler;
    return transport.intercept({ operation, context, next, handler });
  }
}

/**
 * The first interceptor of a controller with `@Idempotent` message handlers. The microservice of a
 * hybrid app has no global ones unless it inherits them, and a serializer must run before the record.
 */
@Injectable()
export class ControllerInterceptor implements NestInterceptor {
  constructor(@Optional() @Inject(INTERCEPTOR) private readonly outer?: IdempotencyInterceptor) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return this.outer?.intercept(context, next) ?? next.handle();
  }
}

/** The innermost interceptor of an `@Idempotent` method: the other end of the chain. */
@Injectable()
export class HandlerInterceptor implements NestInterceptor {
  /** Optional, so that a controller's unit test compiles without the module. */
  constructor(@Optional() @Inject(INTERCEPTOR) private readonly outer?: IdempotencyInterceptor) {}

  intercept(context: WatchedContext, next: CallHandler): Observable<unknown> {
    if (!this.outer)
      throw unprotected(context, 'the app does not import IdempotencyModule.forRoot');
    return context[WATCH]?.run(next) ?? this.outer.interceptLast(context, next);
  }
}

/**
 * The same for a route with no decorator of its own. It stays on the class, which another app in the
 * process may serve unprotected.
 */
export class RouteInterceptor implements NestInterceptor {
  intercept(context: WatchedContext, next: CallHandler): Observable<unknown> {
    return context[WATCH]?.run(next) ?? next.handle();
  }
}

function unprotected(context: ExecutionContext, reason: string): Error {
  return new Error(
    `${context.getClass().name}.${context.getHandler().name} is @Idempotent, but ${reason}. ` +
      `It was not run, since a retry would run it again.`,
  );
}
