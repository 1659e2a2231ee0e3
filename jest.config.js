import { availableParallelism } from 'node:os';
import { choosePart } from './test/support/runner/parts.js';

choosePart();

/** Each list holds the beginnings of paths under test/. test/README.md explains them. */
export const suites = {
  // These depend on a database's SQL, locks or driver, so they run on all five.
  dialect: [
    'cluster/',
    'contract/adoption/caught-errors',
    'contract/adoption/limits',
    'contract/adoption/named-locks',
    'contract/adoption/results',
    'contract/adoption/row-locks',
    'contract/adoption/sent-once',
    'contract/adoption/settings',
    'contract/adoption/small-pools',
    'contract/adoption/tenants',
    'contract/console/query-plans',
    'contract/console/search',
    'contract/dialects/',
    'contract/driver-settings',
    'contract/effects/enqueue',
    'contract/effects/snapshots',
    'contract/keys/commit',
    'contract/keys/keys',
    'contract/keys/pool',
    'contract/keys/rivals',
    'contract/keys/schema',
    'contract/keys/stalls',
    'contract/ledger/own-queries',
    'contract/ledger/rivals',
    'contract/ledger/sweeps',
    'contract/routes/guests',
    'contract/spent/statements',
    'contract/transaction/',
    'package/',
    'support/',
    'upgrade/',
  ],
  // These depend on what a whole family of databases shares, so MySQL stands for MariaDB too.
  family: [
    'contract/adoption/',
    'contract/console/actions.',
    'contract/console/late-answers',
    'contract/console/lists',
    'contract/console/scopes',
    'contract/effects/authority',
    'contract/effects/database-faults',
    'contract/effects/delivery',
    'contract/effects/sequences',
    'contract/effects/settled',
    'contract/effects/workers',
    'contract/keys/',
    'contract/ledger/declined',
    'contract/ledger/model',
    'contract/ledger/restore',
    'contract/shared-work/idle-queues',
    'contract/shared-work/slow-attempts',
    'contract/shared-work/waits',
    'contract/spent/',
    'crash/keys',
    'crash/ledger',
    'crash/short-transaction',
    'crash/spent',
    'e2e/sample-app/shop',
    'faults/',
    'load/',
  ],
  // A second database would show nothing more, so `npm run test:servers` does not repeat these.
  once: [
    'contract/routes/fingerprint-secret',
    'contract/routes/option-names',
    'e2e/adoption/unreadable-exclusions',
    'e2e/client/',
    'e2e/openapi',
    'e2e/recipes/axios',
    'e2e/sample-app/programs',
    'e2e/transports/excluded-properties',
    'e2e/transports/grpc',
    'e2e/transports/inherited-handlers',
    'unit/',
  ],
  // These meet state that lasts for a process: GraphQL's types, a tracer, `autoLoadEntities`.
  isolated: [
    'contract/bootstrap',
    'e2e/adoption/',
    'e2e/client/offline-queue',
    'e2e/client/shop',
    'e2e/sample-app/',
    'e2e/telemetry',
    'e2e/transports/',
  ],
};

const leftOut = ['/node_modules/'];
// Those run in a project that has installed the package: npm run test:package.
if (!process.env.TEST_PACKAGE) leftOut.push('test/package/(installed|grown-app)/');

export default {
  roots: ['test'],
  testMatch: ['**/*spec.ts'],
  testPathIgnorePatterns: leftOut,
  runner: ['./test/support/runner/runner.js', suites],
  globalSetup: './test/support/runner/global-setup.js',
  globalTeardown: './test/support/runner/global-teardown.js',
  // Node loads every file itself, through support/register.js.
  transform: {},
  watchman: false,
  testTimeout: 60_000,
  // These tests often wait for a database, so it takes more workers than cores to keep the cores busy.
  maxWorkers: availableParallelism() + 2,
};
