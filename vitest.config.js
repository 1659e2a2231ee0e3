import { transform } from '@swc/core';
import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { choosePart } from './test/support/runner/parts.js';
import { packageSources, swcOptions } from './test/support/runner/typescript.js';

const leftOut = ['**/node_modules/**', ...choosePart()];
// Those run in a project that has installed the package: npm run test:package.
if (!process.env.TEST_PACKAGE) leftOut.push('test/package/{installed,grown-app}/**');

/** These meet state that lasts for a process: GraphQL's types, a tracer, `autoLoadEntities`. */
const ISOLATED = [
  'test/e2e/{adoption,sample-app,transports}/*spec.ts',
  'test/e2e/{client/offline-queue,client/shop*,telemetry}.spec.ts',
  'test/contract/bootstrap.spec.ts',
];

const compilation = {
  // The compiler that fixtures get in their own processes, so that both behave alike.
  oxc: false,
  plugins: [
    {
      name: 'swc',
      transform: (code, filename) =>
        filename.endsWith('.ts')
          ? transform(code, { ...swcOptions, filename, sourceMaps: true })
          : undefined,
    },
  ],
  resolve: {
    alias: Object.entries(packageSources).map(([name, replacement]) => ({
      find: new RegExp(`^${name}$`),
      replacement,
    })),
  },
};

function project(name, { exclude = [], ...options }) {
  const common = {
    name,
    exclude: [...leftOut, ...exclude],
    globals: true,
    // A file may have no test for the databases of this run.
    passWithNoTests: true,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    sequence: { hooks: 'list' },
  };
  return { ...compilation, test: { ...common, ...options } };
}

export default defineConfig({
  ...compilation,
  test: {
    globalSetup: 'test/support/runner/global-setup.js',
    // These tests often wait for a database, so it takes more workers than cores to keep the cores busy.
    maxWorkers: availableParallelism() + 2,
    projects: [
      // Loading Nest and TypeORM takes longer than most files do, so a worker does it only once.
      project('shared', { include: ['test/**/*spec.ts'], exclude: ISOLATED, isolate: false }),
      project('isolated', { include: ISOLATED }),
    ],
  },
});
