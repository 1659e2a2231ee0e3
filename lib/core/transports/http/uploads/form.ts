import { Busboy, type BusboyHeaders } from '@fastify/busboy';
import { BadRequestException } from '@nestjs/common';
import { createHash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { IdempotencyError } from '../../../idempotency.error.js';
import { HashedBytes } from '../../../../protocol/fingerprint.js';

/** Each part costs memory, and is parsed here before the app's own limits apply. */
const MAX_PARTS = 10_000;

/** Stored fingerprints derive from this shape, so it is fixed for good. */
export type FormFile = [field: string, filename: string, contents: HashedBytes];

/** A `multipart/form-data` body, less its boundary and the order of its differently named parts. */
export interface Form {
  fields: unknown;
  files: FormFile[];
}

export function isForm(headers: IncomingHttpHeaders): boolean {
  return /^multipart\/form-data\s*(?:;|$)/i.test(headers['content-type'] ?? '');
}

export function formOf(fields: unknown, files: FormFile[]): Form {
  return { fields, files: files.sort(([a], [b]) => Number(a > b) - Number(a < b)) };
}

/** Each name with its value, or with the list of them if it is repeated. */
export function fieldsOf(pairs: [name: string, value: unknown][]): Record<string, unknown> {
  const lists = new Map<string, unknown[]>();
  for (const [name, value] of pairs) {
    if (!lists.get(name)?.push(value)) lists.set(name, [value]);
  }
  return Object.fromEntries([...lists].map(([name, all]) => [name, all.length > 1 ? all : all[0]]));
}

export async function hashOf(chunks: AsyncIterable<Buffer> | Buffer[]): Promise<HashedBytes> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return new HashedBytes(hash.digest('hex'));
}

export function parseForm(body: Readable, headers: IncomingHttpHeaders): Promise<Form> {
  const pairs: [string, string][] = [];
  const files: Promise<FormFile>[] = [];
  return new Promise<Form>((resolve, reject) => {
    const malformed = (error: unknown): void =>
      reject(new BadRequestException(`The form is malformed: ${(error as Error).message}.`));
    try {
      const parser = new Busboy({
        headers: headers as BusboyHeaders,
        preservePath: true,
        // Two truncated fields with the same beginning would get the same fingerprint.
        limits: { fieldSize: Infinity, parts: MAX_PARTS },
      });
      parser.on('field', (name, value) => pairs.push([name, value]));
      parser.on('file', (name, contents, filename: string | undefined) => {
        const file = hashOf(contents).then((hash): FormFile => [name, filename ?? '', hash]);
        file.catch(malformed);
        files.push(file);
      });
      parser.on('partsLimit', () => {
        const detail = `The form has more than ${MAX_PARTS} parts.`;
        reject(new IdempotencyError('idempotency_upload_too_large', detail));
      });
      parser.on('error', malformed).on('finish', () => {
        Promise.all(files).then((hashed) => resolve(formOf(fieldsOf(pairs), hashed)), malformed);
      });
      body.on('error', reject).pipe(parser);
    } catch (error) {
      malformed(error);
    }
  }).finally(() => body.destroy());
}
