// The versions that the packed package is tested beside. Between them they hold the lower bound of
// every peer range, and each major version of Nest with each of TypeORM.

function nest(version) {
  const names = ['common', 'core', 'testing', 'platform-express', 'platform-fastify'];
  return Object.fromEntries(names.map((name) => [`@nestjs/${name}`, version]));
}

/** The suites that depend on the internals of Nest or TypeORM, which differ between versions. */
const INTERNALS = [
  'test/package/installed',
  ...[
    ...['bootstrap', 'check/', 'transaction/', 'keys/endings', 'keys/module', 'keys/schema'],
    ...['http/answers', 'http/enhancers', 'ledger/routes', 'console/lists', 'effects/enqueue'],
    ...['caught-errors', 'query-cache', 'results', 'subscribers'].map((name) => `adoption/${name}`),
  ].map((path) => `test/contract/${path}`),
];

/**
 * `loads` is how the tests load the package, and so which of its two builds runs. What `versions`
 * leaves out is taken from package-lock.json.
 */
const core = {
  oldest: {
    node: '20.19',
    loads: 'require',
    databases: 'postgres,sqljs',
    tests: [...INTERNALS, 'test/contract/driver-settings', 'test/contract/entities'],
    versions: {
      ...nest('10.0.0'),
      '@nestjs/typeorm': '10.0.0',
      typeorm: '0.3.20',
      'reflect-metadata': '0.1.13',
      rxjs: '7.2.0',
      typescript: '5.1.3',
      '@types/node': '20.3.1',
      pg: '8.11.0',
      mysql2: '3.3.0',
      'sql.js': '1.8.0',
    },
  },
  'nest10-typeorm1': {
    node: '22',
    loads: 'import',
    databases: 'mysql',
    tests: INTERNALS,
    versions: {
      ...nest('10.4.22'),
      '@nestjs/typeorm': '11.0.3',
      typeorm: '1.0.0',
      typescript: '5.9.3',
    },
  },
  'nest11-typeorm0.3': {
    node: '22',
    loads: 'require',
    databases: 'postgres',
    tests: INTERNALS,
    versions: {
      ...nest('11.0.5'),
      '@nestjs/typeorm': '11.0.0',
      typeorm: '0.3.31',
      'reflect-metadata': '0.2.0',
      typescript: '5.7.3',
    },
  },
  'nest11-typeorm1': {
    node: '24',
    loads: 'require',
    databases: 'sqljs',
    tests: INTERNALS,
    versions: { ...nest('11.2.8'), '@nestjs/typeorm': '11.0.3', typescript: '5.9.3' },
  },
  'nest12-typeorm0.3': {
    node: '22',
    loads: 'import',
    databases: 'mariadb',
    tests: INTERNALS,
    // @nestjs/typeorm 12.0.0 has no export for `require`.
    versions: { ...nest('12.0.1'), '@nestjs/typeorm': '12.0.1', typeorm: '0.3.31' },
  },
  // The checkout's own suite runs these very versions on every database.
  newest: {
    node: '24',
    loads: 'import',
    databases: 'postgres',
    tests: ['test/package/installed'],
    versions: {},
  },
};

/** The same stack with the libraries that apps add, at versions of its time, and their tests. */
function withIntegrations(stack, versions) {
  return {
    ...stack,
    databases: 'postgres',
    packages: [
      '@apollo/server',
      '@fastify/compress',
      '@fastify/multipart',
      '@fastify/view',
      '@grpc/grpc-js',
      '@grpc/proto-loader',
      '@nestjs/apollo',
      '@nestjs/graphql',
      '@nestjs/swagger',
      '@opentelemetry/sdk-metrics',
      '@opentelemetry/sdk-trace-base',
      'amqp-connection-manager',
      'amqplib',
      'class-transformer',
      'compression',
      'ejs',
      'graphql',
      'kafkajs',
    ],
    versions: {
      ...stack.versions,
      '@nestjs/microservices': stack.versions['@nestjs/core'],
      '@opentelemetry/api': '1.9.0',
      ...versions,
    },
    tests: [
      ...['http/uploads', 'http/middleware', 'transports/', 'openapi', 'telemetry'].map(
        (path) => `test/e2e/${path}`,
      ),
      'test/crash/rabbitmq',
    ],
  };
}

export const stacks = {
  ...core,
  'oldest-contract': {
    ...core.oldest,
    databases: 'postgres,mysql,sqljs',
    tests: [
      'transaction/',
      'driver-settings',
      ...['adoption/', 'http/', 'keys/', 'ledger/own-queries', 'routes/'],
      ...['inputs', 'jobs', 'testing', 'webhooks'],
    ].map((path) => `test/contract/${path}`),
  },
  // It leaves most optional peers out, which a bundler must accept.
  'grown-app': {
    ...core.newest,
    packages: ['class-transformer', 'class-validator'],
    versions: { '@nestjs/jwt': '12.0.5', 'minimizer-webpack-plugin': '5.16.2', webpack: '5.114.4' },
    tests: ['test/package/grown-app'],
  },
  'oldest-integrations': withIntegrations(core.oldest, {
    '@apollo/server': '4.12.2',
    '@fastify/compress': '6.5.0',
    '@fastify/multipart': '8.3.1',
    '@fastify/view': '7.4.1',
    '@nestjs/apollo': '12.0.11',
    '@nestjs/graphql': '12.0.11',
    '@nestjs/swagger': '7.1.17',
    'amqp-connection-manager': '4.1.14',
    amqplib: '0.10.9',
  }),
  'nest11-integrations': withIntegrations(core['nest11-typeorm0.3'], {
    '@apollo/server': '4.12.2',
    '@fastify/compress': '8.0.1',
    '@fastify/multipart': '9.0.3',
    '@fastify/view': '10.0.2',
    '@nestjs/apollo': '13.0.2',
    '@nestjs/graphql': '13.0.2',
    '@nestjs/swagger': '11.0.3',
    'amqp-connection-manager': '4.1.14',
    amqplib: '0.10.9',
  }),
  'nest12-integrations': withIntegrations(core['nest12-typeorm0.3'], {
    '@as-integrations/express5': '1.1.2',
  }),
};

/** The two ends of the supported versions, which CI runs. The stacks between them are for a release. */
export const ends = ['oldest', 'oldest-integrations', 'newest', 'grown-app'];
