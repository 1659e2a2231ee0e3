import type { StoredResponse } from '../operation/delivery.js';
import { decodeError, encodeError } from './stored-error.js';
import { decodeValue, encodeValue, type InstanceCodec } from './stored-value.js';

const VALUES = 'application/x.idempotency-values';
const ERROR = 'application/x.idempotency-error';

/** What a function, resolver or message handler gave: each value that it emitted, or an error. */
export type Reply = { values: unknown[] } | { error: unknown };

/** Builds the stored form of a reply, one value to a line. */
export class ReplyWriter {
  private lines: string[] = [];
  private type = VALUES;

  constructor(
    private readonly limit: number,
    private readonly codec?: InstanceCodec,
  ) {}

  add(value: unknown): void {
    this.lines.push(encodeValue(value, this.codec));
  }

  /** The error takes the place of any values. */
  fail(error: unknown): void {
    this.lines = [encodeError(error)];
    this.type = ERROR;
  }

  response(status: number, headers?: StoredResponse['headers']): StoredResponse {
    const body = Buffer.from(this.lines.join('\n'));
    const isTooLarge = body.length > this.limit;
    return { status, headers: { ...headers, 'content-type': this.type }, body, isTooLarge };
  }
}

export async function readReply(
  { headers, body }: StoredResponse,
  codec?: InstanceCodec,
): Promise<Reply> {
  const text = body.toString();
  if (headers['content-type'] === ERROR) return { error: await decodeError(text) };
  return { values: text === '' ? [] : text.split('\n').map((line) => decodeValue(line, codec)) };
}
