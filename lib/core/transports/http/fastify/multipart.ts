import type { Readable } from 'node:stream';
import type { HashedBytes } from '../../../../protocol/fingerprint.js';
import { hashWhileRead } from '../node/hash-while-read.js';
import type { HttpRequest } from '../request-content.js';
import { fieldsOf, formOf, hashOf, isForm, type Form, type FormFile } from '../uploads/form.js';

interface FastifyPart {
  fieldname: string;
  value?: unknown;
  filename?: string;
  file?: Readable;
  _buf?: Buffer | null;
}

interface FastifyRequest extends HttpRequest {
  parts?: (...options: unknown[]) => AsyncIterable<FastifyPart>;
}

interface SeenPart {
  part: FastifyPart;
  hashed?: () => HashedBytes | undefined;
}

const seenParts = new WeakMap<HttpRequest, SeenPart[]>();

/**
 * Fastify's `preParsing` hook. `attachFieldsToBody` reads a form before any interceptor runs, and
 * with `'keyValues'` or `onFile` the body that it leaves lacks the files' names or contents.
 */
export function watchParts(
  keyHeaders: ReadonlySet<string>,
  request: FastifyRequest,
  _reply: unknown,
  payload: unknown,
  done: (error: null, payload: unknown) => void,
): void {
  const { parts, headers } = request;
  if (parts && isForm(headers)) {
    // The route is not known yet, and uploads to all the others should not pay for a hash.
    const hasKey = [...keyHeaders].some((name) => name in headers);
    request.parts = async function* (...options) {
      const seen: SeenPart[] = [];
      for await (const part of parts.apply(request, options)) {
        const hashed = hasKey && part.file ? hashWhileRead(part.file) : undefined;
        seen.push({ part, hashed });
        yield part;
      }
      seenParts.set(request, seen);
    };
  }
  done(null, payload);
}

/** `undefined` unless `@fastify/multipart` has read this request's form. */
export function readFastifyForm(request: HttpRequest): Promise<Form | undefined> | undefined {
  const parts = seenParts.get(request);
  return parts && formOfParts(parts);
}

async function formOfParts(parts: SeenPart[]): Promise<Form | undefined> {
  const pairs: [string, unknown][] = [];
  const files: FormFile[] = [];
  for (const { part, hashed } of parts) {
    const { fieldname, value, filename = '', file, _buf } = part;
    if (!file) {
      pairs.push([fieldname, value]);
      continue;
    }
    const contents = hashed?.() ?? (_buf && (await hashOf([_buf])));
    if (!contents) return undefined;
    files.push([fieldname, filename, contents]);
  }
  return formOf(fieldsOf(pairs), files);
}
