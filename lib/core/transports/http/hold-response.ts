import type { ServerResponse } from 'node:http';
import type { TrackedRequest } from '../../transaction/tracked-request.js';
import { Overrides } from '../../transaction/typeorm/overrides.js';

const SENDING_METHODS = ['writeHead', 'flushHeaders', 'write', 'end'] as const;
const FAILURE = JSON.stringify({ statusCode: 500, message: 'Internal server error' });

/** Makes an answer that the handler sends itself wait for the writes that its request relies on. */
export function holdResponse(response: ServerResponse, request: TrackedRequest): void {
  const overrides = new Overrides();
  const held: (() => void)[] = [];
  let status: number | undefined;

  const send = (hasFailed: boolean): void => {
    overrides.restore();
    if (!hasFailed || (status ?? response.statusCode) >= 500) {
      for (const call of held) call();
      response.emit('drain');
    } else if (response.headersSent) {
      response.destroy();
    } else {
      for (const name of response.getHeaderNames()) response.removeHeader(name);
      response.writeHead(500, { 'content-type': 'application/json' }).end(FAILURE);
    }
  };

  for (const name of SENDING_METHODS) {
    const method = response[name].bind(response) as (...args: unknown[]) => unknown;
    overrides.set(response, name, (...args: unknown[]) => {
      if (held.length === 0 && !request.mustWait) return method(...args);
      if (name === 'writeHead') status = args[0] as number;
      if (held.push(() => void method(...args)) === 1) {
        request.waitForOthers().then(
          () => send(false),
          () => send(true),
        );
      }
      return name === 'write' ? false : response;
    });
  }
}
