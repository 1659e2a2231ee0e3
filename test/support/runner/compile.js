// Every worker and fixture compiles the same few hundred files, so the output is kept on disk.
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { swcOptions } from './typescript.js';

const require = createRequire(import.meta.url);
const cache = join(import.meta.dirname, '../../../node_modules/.cache/swc');
const { version } = require('@swc/core/package.json');

export function compile(path) {
  const source = readFileSync(path, 'utf8');
  const options = { ...swcOptions, filename: basename(path), inlineSourcesContent: false };
  const inputs = JSON.stringify([version, options, source]);
  const cached = join(cache, createHash('sha256').update(inputs).digest('hex'));
  if (existsSync(cached)) return readFileSync(cached, 'utf8');

  const { code } = require('@swc/core').transformSync(source, options);
  // Another process must never read half a file.
  const draft = join(cache, randomUUID());
  mkdirSync(cache, { recursive: true });
  writeFileSync(draft, code);
  renameSync(draft, cached);
  return code;
}
