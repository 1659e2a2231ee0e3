import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { readFastifyForm } from '../fastify/multipart.js';
import { formOf, hashOf, parseForm, type Form, type FormFile } from './form.js';
import type { HttpRequest } from '../request-content.js';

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

/** A form that was parsed before its route was reached. `undefined` if a file's contents are gone. */
export async function parsedForm(request: HttpRequest): Promise<Form | undefined> {
  const fastifyForm = readFastifyForm(request);
  if (fastifyForm) return fastifyForm;
  const bytes = [request.rawBody, request.body].find((body) => Buffer.isBuffer(body));
  return bytes ? parseForm(Readable.from([bytes]), request.headers) : multerForm(request);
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
