// node bundle.js <file>
// Compiles the fixture, the package and their dependencies into one file. It starts
// several times faster than its sources, and a long run starts it hundreds of times.
import { transformFile } from '@swc/core';
import { build } from 'esbuild';
import { join } from 'node:path';
import { packageSources, swcOptions } from '../support/runner/typescript.js';

const [outfile] = process.argv.slice(2);

await build({
  entryPoints: [join(import.meta.dirname, 'payments.fixture.ts')],
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  keepNames: true,
  logLevel: 'error',
  alias: packageSources,
  // What Nest and TypeORM load only on demand, and this app never asks for.
  external: [
    '@fastify/static',
    '@fastify/view',
    '@nestjs/graphql',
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
