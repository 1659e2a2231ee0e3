import { availableParallelism } from 'node:os';
import { choosePart } from './test/support/runner/parts.js';
import { packageSources, swcOptions } from './test/support/runner/typescript.js';

const leftOut = choosePart().map((path) => path.replace(/\W/g, '\\$&'));
// Those run in a project that has installed the package: npm run test:package.
if (!process.env.TEST_PACKAGE) leftOut.push('/test/package/installed/');

export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.spec.ts', '**/*.e2e-spec.ts'],
  testPathIgnorePatterns: leftOut,
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swcOptions] },
  moduleNameMapper: Object.fromEntries(
    Object.entries(packageSources).map(([name, path]) => [`^${name}$`, path]),
  ),
  resolver: '<rootDir>/test/support/runner/resolver.cjs',
  globalSetup: '<rootDir>/test/support/runner/global-setup.js',
  globalTeardown: '<rootDir>/test/support/runner/global-teardown.js',
  testTimeout: 60_000,
  // These tests often wait for a database, so it takes more workers than cores to keep the cores busy.
  maxWorkers: availableParallelism() + 2,
  // Node never frees the ES modules of a finished test file.
  workerIdleMemoryLimit: '1GB',
};
