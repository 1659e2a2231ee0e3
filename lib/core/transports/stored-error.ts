import * as nest from '@nestjs/common';
import { hasMethod } from './has-method.js';
import { decodeValue, encodeValue } from './stored-value.js';

/** What a caller can see of an error. Its other properties may contain a query and its parameters. */
interface StoredError {
  name: string;
  message: string;
  details: Record<string, unknown>;
  /** `type` names the nearest of Nest's own exception classes. */
  http?: { type: string; status: number; response: string | object };
  rpc?: { error: string | object };
}

const DETAILS = ['code', 'errorCode', 'extensions'];

const exported = nest as unknown as Record<string, { prototype: object } | undefined>;

export function encodeError(thrown: unknown): string {
  const error = Object(thrown) as Partial<Error> & Record<string, unknown>;
  const stored: StoredError = {
    name: String(error.name ?? 'Error'),
    message: String(error.message ?? thrown),
    details: Object.fromEntries(
      DETAILS.filter((name) => error[name] !== undefined).map((name) => [name, error[name]]),
    ),
  };
  if (thrown instanceof nest.HttpException) {
    const type = builtInType(thrown);
    stored.http = { type, status: thrown.getStatus(), response: thrown.getResponse() };
  } else if (hasMethod(thrown, 'getError')) {
    const payload = thrown.getError() as string | object;
    // Nest hides an Error inside an RpcException from the caller, but would send a plain copy of it.
    if (!(payload instanceof Error)) stored.rpc = { error: payload };
  }
  return encodeValue(stored);
}

export async function decodeError(text: string): Promise<Error> {
  const stored = decodeValue(text) as StoredError;
  const { name, message, details } = stored;
  return Object.assign(await instantiate(stored), { name, message }, details);
}

async function instantiate({ message, http, rpc }: StoredError): Promise<Error> {
  if (http) {
    const { prototype } = exported[http.type] ?? nest.HttpException;
    return Object.setPrototypeOf(new nest.HttpException(http.response, http.status), prototype);
  }
  if (!rpc) return new Error(message);
  // The try block also tells a bundler that the package may be absent.
  try {
    const { RpcException } = await import('@nestjs/microservices');
    return new RpcException(rpc.error);
  } catch {
    return new Error(message);
  }
}

/** By the name of the export, since a minifier changes that of the class. */
function builtInType(error: object): string {
  const prototype = Object.getPrototypeOf(error) as object;
  const name = Object.keys(exported).find((each) => exported[each]?.prototype === prototype);
  return name ?? builtInType(prototype);
}
