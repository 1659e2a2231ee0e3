// By the time that a statement or a call leaves, the app's own code is seldom on the stack. So each
// promise, timer and socket of a checked request keeps the stack that made it, and that one's cause.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { existsSync } from 'node:fs';
import { dirname, isAbsolute, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runInThisContext } from 'node:vm';

/** Enough to get from the depths of a library back to its caller. */
const FRAMES = 100;
const FRAME = /^\s+at (?!async )(?:.*? \()?(.+?):(\d+):\d+\)?$/gm;

export interface Trace {
  /** Its stack is formatted only if it is read. */
  readonly error: Error;
  readonly cause?: Trace;
}

export class CallSites {
  private readonly traces = new WeakMap<object, Trace>();
  private readonly hook = createHook({
    init: (_id, _type, _trigger, resource) => {
      if (this.isWanted()) this.traces.set(resource, this.here());
    },
  });

  constructor(private readonly isWanted: () => boolean) {
    this.hook.enable();
  }

  here(): Trace {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = FRAMES;
    const error = new Error();
    Error.stackTraceLimit = stackTraceLimit;
    return { error, cause: this.traces.get(executionAsyncResource()) };
  }

  stop(): void {
    this.hook.disable();
  }
}

/** The nearest line of the app's own code, as in `src/orders.service.ts:31`. */
export function siteOf(trace: Trace | undefined): string | undefined {
  // The top frame is in this file, wherever the package is installed or linked.
  const [top] = framesOf(new Error());
  const ownFolder = top && dirname(dirname(dirname(top.file))) + sep;
  // TypeORM's source maps point outside node_modules, at files that are not there.
  const isApps = (file: string): boolean =>
    !file.includes('node_modules') &&
    !(ownFolder && file.startsWith(ownFolder)) &&
    existsSync(file);
  for (let each = trace; each; each = each.cause) {
    const frame = framesOf(each.error).find(({ file }) => isApps(file));
    if (frame) return `${relative(process.cwd(), frame.file)}:${frame.line}`;
  }
  return undefined;
}

function framesOf(error: Error): { file: string; line?: string }[] {
  return [...stackOf(error).matchAll(FRAME)]
    .map(([, place = '', line]) => ({
      file: place.startsWith('file:') ? fileURLToPath(place) : place,
      line,
    }))
    .filter(({ file }) => isAbsolute(file));
}

/**
 * Without the awaiting callers, which are further from a statement than the code that made its
 * promise. Node marks them as `async`, but Jest's formatter of source maps does not.
 */
function stackOf(error: Error): string {
  const { prepareStackTrace } = Error;
  // In Jest's sandbox, the formatter may be set only on the `Error` outside it.
  const format =
    prepareStackTrace ?? (runInThisContext('Error') as ErrorConstructor).prepareStackTrace;
  if (!format) return error.stack ?? '';
  Error.prepareStackTrace = (each, sites): unknown =>
    format(
      each,
      sites.filter((site) => !(site as typeof site & { isAsync(): boolean }).isAsync()),
    );
  try {
    return error.stack ?? '';
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
  }
}
