import { Inject, Optional, type OnApplicationBootstrap, type Provider } from '@nestjs/common';
import {
  APP_FILTER,
  ApplicationConfig,
  DiscoveryService,
  ModuleRef,
  ModulesContainer,
} from '@nestjs/core';
import { getDataSourceToken } from '@nestjs/typeorm';
import type { DataSource } from 'typeorm';
import { consoleProviders } from './console/console.providers.js';
import { Database } from './core/database/database.js';
import { Admission } from './core/attempt/admission.js';
import { Executor } from './core/attempt/executor.js';
import { Attempts } from './core/attempt/attempts.js';
import { Claims } from './core/attempt/claims.js';
import { Shutdown } from './core/attempt/shutdown.js';
import { LeaseRepository } from './core/leases/lease.repository.js';
import { leaseProviders } from './core/leases/lease.providers.js';
import { idempotencyEntities } from './idempotency.schema.js';
import { assertSchema } from './migrations/schema-check.js';
import { createDialect } from './core/dialects/create-dialect.js';
import type { Dialect } from './core/dialects/dialect.js';
import { ConnectionPool } from './core/transaction/connection-pool.js';
import { Telemetry } from './core/attempt/telemetry.js';
import { HttpTransport } from './core/transports/http/http.transport.js';
import { IdempotencyExceptionFilter } from './core/transports/http/idempotency-exception.filter.js';
import { CONTROLLER, RouteMounter } from './core/transports/http/routes/route-mounter.js';
import { StatusRoutes } from './ledger/status/status.routes.js';
import { IdempotencyInterceptor } from './core/discovery/idempotency.interceptor.js';
import type { IdempotencyModuleOptions as Options } from './core/idempotency.options.js';
import { IdempotencyService } from './idempotency.service.js';
import { INTERCEPTOR, OPTIONS, ROUTE_LIST, TEST_CONTROL } from './core/idempotency.tokens.js';
import { Keyring } from './core/keys/keyring.js';
import { RecordRepository } from './core/keys/record.repository.js';
import { Sweeper, type Sweepable } from './core/keys/sweeper.js';
import { LedgerSweep } from './ledger/storage/ledger-sweep.js';
import { ledgerProviders } from './ledger/ledger.providers.js';
import { EndpointFinder } from './core/discovery/endpoint.finder.js';
import { OperationExplorer } from './core/discovery/operation.explorer.js';
import { RouteList } from './core/discovery/route-list.js';
import { assertSameNest, assertSameTypeorm } from './idempotency.copies.js';
import { checkModuleOptions } from './core/operation/module-options.js';
import { OperationRegistry } from './core/operation/operation.registry.js';
import { count, delay } from './core/operation/option-values.js';
import { outboxProviders } from './outbox/outbox.providers.js';
import { TestControl } from './testing/test-control.js';
import { AmbientTransaction } from './core/transaction/ambient-transaction.js';
import { Publishers } from './core/publishers/publishers.js';
import { TransactionHosts } from './core/transaction/typeorm/requires-new.js';
import { GraphqlTransport } from './core/transports/graphql/graphql.transport.js';
import { JobTransport } from './core/transports/jobs/job.transport.js';
import { MessageTransport } from './core/transports/messages/message.transport.js';
import { addOutermostInterceptor } from './core/transports/nest/enhancers.js';
import { RouteNamer } from './core/transports/nest/route-namer.js';

const DIALECT = Symbol('dialect');

const option = (name: keyof Options): string => `"${name}" of IdempotencyModule`;

export const providers: Provider[] = [
  { provide: Symbol('copy check'), useFactory: assertSameNest },
  // `forRoot` replaces these two.
  { provide: OPTIONS, useFactory: refuseBareImport },
  { provide: CONTROLLER, useFactory: refuseBareImport },
  {
    provide: DIALECT,
    inject: [OPTIONS, ModuleRef, ModulesContainer],
    useFactory: async (options: Options, moduleRef: ModuleRef, modules: ModulesContainer) => {
      checkModuleOptions(options);
      const dataSource = await findDataSource(options, moduleRef);
      assertSameTypeorm(dataSource, modules);
      return createDialect(dataSource ?? refuseMissingDataSource(options), dataSourceName(options));
    },
  },
  {
    provide: ConnectionPool,
    inject: [OPTIONS, DIALECT],
    useFactory: ({ connectionTimeout = '10s' }: Options, dialect: Dialect) =>
      new ConnectionPool(dialect, delay(connectionTimeout, option('connectionTimeout'))),
  },
  {
    provide: AmbientTransaction,
    inject: [OPTIONS, DIALECT],
    useFactory: (options: Options, dialect: Dialect) =>
      AmbientTransaction.install(dialect, dataSourceName(options)),
  },
  {
    provide: TransactionHosts,
    inject: [DiscoveryService],
    useFactory: (discovery: DiscoveryService) => new TransactionHosts(discovery),
  },
  {
    provide: Database,
    inject: [OPTIONS, DIALECT, AmbientTransaction],
    useFactory: (options: Options, dialect: Dialect, ambient: AmbientTransaction) =>
      new Database(dataSourceName(options), dialect, ambient),
  },
  {
    provide: OperationRegistry,
    inject: [OperationExplorer],
    useFactory: (explorer: OperationExplorer) => explorer.explore(),
  },
  {
    provide: Keyring,
    inject: [OPTIONS],
    useFactory: ({ encryption, fingerprintSecret }: Options) =>
      new Keyring(encryption && (encryption.keys ?? []), 'encryption.keys', fingerprintSecret),
  },
  {
    provide: RecordRepository,
    // After the registry, whose error for a missing entity names the method that needs it.
    inject: [Database, Keyring, OperationRegistry],
    useFactory: (database: Database, keyring: Keyring) => new RecordRepository(database, keyring),
  },
  {
    provide: Admission,
    inject: [OPTIONS, ConnectionPool],
    useFactory: (options: Options, pool: ConnectionPool) =>
      new Admission({
        maxRunning: count(options.maxRunning ?? 500, option('maxRunning')),
        maxWaiting: count(options.maxWaiting ?? Number.MAX_SAFE_INTEGER, option('maxWaiting')),
        wait: pool.wait,
      }),
  },
  {
    provide: Symbol('schema check'),
    inject: [Database],
    useFactory: (database: Database): OnApplicationBootstrap => ({
      onApplicationBootstrap: () => assertSchema(database, idempotencyEntities),
    }),
  },
  {
    provide: Sweeper,
    inject: [OPTIONS, RecordRepository, LeaseRepository, LedgerSweep],
    useFactory: ({ sweepInterval = '1m' }: Options, ...tables: Sweepable[]) =>
      new Sweeper(tables, sweepInterval !== false && delay(sweepInterval, option('sweepInterval'))),
  },
  {
    provide: INTERCEPTOR,
    inject: [
      ApplicationConfig,
      OperationRegistry,
      HttpTransport,
      GraphqlTransport,
      MessageTransport,
    ],
    useFactory: (
      config: ApplicationConfig | undefined,
      operations: OperationRegistry,
      http: HttpTransport,
      graphql: GraphqlTransport,
      rpc: MessageTransport,
    ) => {
      const interceptor = new IdempotencyInterceptor(operations, { http, graphql, rpc });
      addOutermostInterceptor(config, interceptor);
      return interceptor;
    },
  },
  // For errors of run() in routes that are not @Idempotent themselves.
  { provide: APP_FILTER, useClass: IdempotencyExceptionFilter },
  { provide: Telemetry, useFactory: () => Telemetry.load() },
  { provide: TEST_CONTROL, useClass: TestControl },
  { provide: ROUTE_LIST, useClass: RouteList },
  EndpointFinder,
  OperationExplorer,
  RouteNamer,
  Attempts,
  Claims,
  Shutdown,
  Executor,
  HttpTransport,
  GraphqlTransport,
  MessageTransport,
  JobTransport,
  Publishers,
  IdempotencyService,
  RouteMounter,
  StatusRoutes,

  ...leaseProviders,
  ...consoleProviders,
  ...ledgerProviders,
  ...outboxProviders,
];

function refuseBareImport(): never {
  throw new Error(
    `IdempotencyModule is imported without forRoot, so it has no options. Import ` +
      `IdempotencyModule.forRoot once, in the root module: it is global, and no other module needs it.`,
  );
}

function dataSourceName({ dataSource }: Options): string {
  return typeof dataSource === 'string' ? dataSource : 'default';
}

async function findDataSource(
  { dataSource }: Options,
  moduleRef: ModuleRef,
): Promise<DataSource | undefined> {
  if (typeof dataSource === 'object') return dataSource;

  // The name may come from an async factory, so the token is known only now. Injecting it, unlike
  // `moduleRef.get`, waits for the data source to connect.
  class DataSourceHolder {
    constructor(@Optional() @Inject(getDataSourceToken(dataSource)) readonly found?: unknown) {}
  }
  return (await moduleRef.create(DataSourceHolder)).found as DataSource | undefined;
}

function refuseMissingDataSource(options: Options): never {
  throw new Error(
    `IdempotencyModule finds no data source named "${dataSourceName(options)}", so it has nowhere to store ` +
      `keys. Import TypeOrmModule.forRoot, or name your data source in the "dataSource" option.`,
  );
}
