import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { HashedBytes } from '../../protocol/fingerprint.js';
import { HEADERS } from '../../protocol/headers.js';
import { fieldsOf, formOf, hashOf, isForm, parseForm, type Form, type FormFile } from './form.js';
import type { HttpRequest } from './request-content.js';

interface MulterFile {
  fieldname: string;
  originalname: string;
  buffer?: Buffer;
  path?: string;
}

interface MulterRequest extends HttpRequest {
  /** `@fastify/multipart` has methods by these two names. */
  file?: MulterFile | (() => unknown);
  files?: MulterFile[] | Record<string, MulterFile[]> | (() => unknown);
}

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

/** A form that was parsed before its route was reached. `undefined` if a file's contents are gone. */
export async function parsedForm(request: HttpRequest): Promise<Form | undefined> {
  const parts = seenParts.get(request);
  if (parts) return fastifyForm(parts);
  const bytes = [request.rawBody, request.body].find((body) => Buffer.isBuffer(body));
  return bytes ? parseForm(Readable.from([bytes]), request.headers) : multerForm(request);
}

/**
 * Fastify's `preParsing` hook. `attachFieldsToBody` reads a form before any interceptor runs, and
 * with `'keyValues'` or `onFile` the body that it leaves lacks the files' names or contents.
 */
export function watchParts(
  request: FastifyRequest,
  _reply: unknown,
  payload: unknown,
  done: (error: null, payload: unknown) => void,
): void {
  const { parts, headers } = request;
  if (parts && isForm(headers)) {
    // The route is not known yet, and uploads to all the others should not pay for a hash.
    const hasKey = HEADERS.key.toLowerCase() in headers;
    request.parts = async function* (...options) {
      const seen: SeenPart[] = [];
      for await (const part of parts.apply(request, options)) {
        const hashed = hasKey && part.file ? hashAsRead(part.file) : undefined;
        seen.push({ part, hashed });
        yield part;
      }
      seenParts.set(request, seen);
    };
  }
  done(null, payload);
}

/** A `data` listener would start the flow before the app is ready for it. */
function hashAsRead(file: Readable): () => HashedBytes | undefined {
  const hash = createHash('sha256');
  const emit = file.emit.bind(file);
  file.emit = (event: string, ...args: unknown[]) => {
    if (event === 'data') hash.update(args[0] as Buffer | string);
    return emit(event, ...args);
  };
  return () => (file.readableEnded ? new HashedBytes(hash.digest('hex')) : undefined);
}

async function fastifyForm(parts: SeenPart[]): Promise<Form | undefined> {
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

async function multerForm({ file, files, body }: MulterRequest): Promise<Form | undefined> {
  // Multer's body has no prototype. Any other parser keeps its files where they cannot be found.
  const isMulter = typeof body === 'object' && body && Object.getPrototypeOf(body) === null;
  if (typeof file === 'function' || typeof files === 'function') return undefined;
  if (!isMulter && !file && !files) return undefined;

  const hashed: FormFile[] = [];
  for (const each of [file ?? [], Object.values(files ?? {}).flat()].flat()) {
    const { fieldname, originalname, buffer, path } = each;
    const contents = buffer ? [buffer] : path && createReadStream(path);
    if (!contents) return undefined;
    hashed.push([fieldname, originalname, await hashOf(contents)]);
  }
  return formOf(body, hashed);
}
