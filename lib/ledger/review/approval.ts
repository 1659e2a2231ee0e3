import type { Operation } from '../../core/operation/operation.js';
import { digestContent } from '../../protocol/fingerprint.js';

/** The parameters that an intent is for, where they are not the original's. */
export interface ApprovedParameters {
  /** Approves this request in place of the original. `method` defaults to POST. */
  request?: { method?: string; params?: object; query?: object; body?: unknown };
  /** The same for `run()`, a message or a mutation: its input, payload or arguments. */
  input?: unknown;
}

/** The digest that the approved delivery will have. `undefined` if nothing else is approved. */
export function approvedDigest(
  { request, input }: ApprovedParameters,
  operation: Operation | undefined,
): Buffer | undefined {
  const select = operation?.fingerprint;
  if (input !== undefined) {
    if (request !== undefined) {
      throw new TypeError(
        'authorize() approves one thing. Give "request" for a route, or "input" for run(), a ' +
          'message or a mutation.',
      );
    }
    // A mutation's options are given a request, with the arguments as its body.
    const seen = operation?.handlerKind === 'payload' ? input : { body: input, headers: {} };
    return digestContent({ body: select ? select(seen) : input });
  }
  if (request === undefined) return undefined;

  const method = (request.method ?? 'POST').toUpperCase();
  const params = asInUrl(request.params ?? {});
  const query = asInUrl(request.query ?? {});
  const { body } = request;
  const content = select
    ? { body: select({ method, params, query, body, headers: {} }) }
    : { query, body };
  return digestContent({ method, params, ...content });
}

/** A URL carries only text, so an id that the app has as a number arrives as a string. */
function asInUrl(values: object): unknown {
  const toText = (_name: string, value: unknown): unknown =>
    typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean'
      ? String(value)
      : value;
  return JSON.parse(JSON.stringify(values, toText));
}
