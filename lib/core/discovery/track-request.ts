import type { ExecutionContext } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import { Observable } from 'rxjs';
import { isSafeMethod } from '../../protocol/methods.js';
import { currentContext, runInRequest } from '../transaction/context.js';
import { TrackedRequest } from '../transaction/tracked-request.js';
import { holdResponse } from '../transports/http/hold-response.js';
import { rawOf, type PlatformResponse } from '../transports/http/platform.js';

/**
 * Runs a call that may have no attempt. It is left alone, unless it takes work over from an attempt
 * that has not committed: then its answer waits for that attempt, and fails with it.
 */
export function trackRequest(
  context: ExecutionContext,
  handle: () => Observable<unknown>,
): Observable<unknown> {
  // A call that a handler makes within the process is part of that handler's request.
  if (currentContext()?.request?.isOver === false) return handle();
  const response =
    context.getType() === 'http'
      ? rawOf<ServerResponse>(context.getArgByIndex<PlatformResponse>(1))
      : undefined;

  return new Observable((subscriber) => {
    const request: TrackedRequest = new TrackedRequest({
      handlerName: `${context.getClass().name}.${context.getHandler().name}`,
      onlyReads: onlyReads(context),
      isOver: () => response?.writableEnded ?? subscriber.closed,
      onDependency: () => response && holdResponse(response, request),
    });
    let waiting: Promise<void> | undefined;
    const afterOthers = (emit: () => void): void => {
      if (!waiting && !request.mustWait) return emit();
      waiting = Promise.resolve(waiting)
        .then(() => request.waitForOthers())
        .then(emit, (error: unknown) => subscriber.error(error));
    };
    return runInRequest(request, () =>
      handle().subscribe({
        next: (value) => afterOthers(() => subscriber.next(value)),
        error: (error: unknown) => afterOthers(() => subscriber.error(error)),
        complete: () => afterOthers(() => subscriber.complete()),
      }),
    );
  });
}

function onlyReads(context: ExecutionContext): boolean {
  switch (context.getType<string>()) {
    case 'http':
      return isSafeMethod(context.getArgByIndex<{ method: string }>(0).method);
    case 'graphql': {
      // The last argument, since a reference resolver has one fewer than the others.
      const info = context.getArgs().at(-1) as { operation?: { operation: string } } | undefined;
      return info?.operation?.operation !== 'mutation';
    }
    default:
      return false;
  }
}
