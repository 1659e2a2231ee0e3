// node bundle.js <file> <current|released>
// Compiles the fixture, that version of the package and their dependencies into one file. It starts
// several times faster than its sources, and a long run starts it hundreds of times.
import { transformFile } from '@swc/core';
import { build } from 'esbuild';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { extractReleased } from '../support/released.js';
import { packageSources, swcOptions } from '../support/runner/typescript.js';

const [outfile, version] = process.argv.slice(2);
const released = version === 'released' && extractReleased();
if (released) process.once('exit', () => rmSync(released, { recursive: true }));

await build({
  entryPoints: [join(import.meta.dirname, 'payments.fixture.ts')],
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  keepNames: true,
  logLevel: 'error',
  alias: released ? { 'nestjs-typeorm-idempotency': join(released, 'index.ts') } : packageSources,
  // What Nest and TypeORM load only on demand, and this app never asks for.
  external: [
    '@fastify/static',
    '@fastify/view',
    '@nestjs/microservices',
    '@nestjs/swagger',
    '@nestjs/websockets',
    'class-transformer',
    'class-validator',
    'expo-sqlite',
  ],
  banner: {
    js: `const require = process.getBuiltinModule('module').createRequire(import.meta.url);
      const __dirname = import.meta.dirname;`,
  },
  plugins: [
    {
      // esbuild emits no decorator metadata.
      name: 'swc',
      setup: (bundler) =>
        bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
          contents: (await transformFile(path, { ...swcOptions, sourceMaps: false })).code,
        })),
    },
  ],
});
