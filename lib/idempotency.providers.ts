import { Inject, Optional, type Provider } from '@nestjs/common';
import { APP_FILTER, ApplicationConfig, ModuleRef } from '@nestjs/core';
import { getDataSourceToken } from '@nestjs/typeorm';
import type { DataSource } from 'typeorm';
import { consoleProviders } from './console/console.providers.js';
import { Database } from './storage/database.js';
import { Admission } from './execution/admission.js';
import { Executor } from './execution/executor.js';
import { Claimer } from './execution/claimer.js';
import { createDialect } from './database/create-dialect.js';
import type { Dialect } from './database/dialect.js';
import { ClaimConnections } from './keys/claim-connections.js';
import { ConnectionPool } from './transaction/connection-pool.js';
import { Telemetry } from './execution/telemetry.js';
import { HttpTransport } from './transports/http/http.transport.js';
import { IdempotencyExceptionFilter } from './transports/http/idempotency-exception.filter.js';
import { CONTROLLER, RouteMounter } from './transports/http/routes/route-mounter.js';
import { StatusRoutes } from './transports/http/routes/status.routes.js';
import { IdempotencyInterceptor } from './idempotency.interceptor.js';
import type { IdempotencyModuleOptions as Options } from './idempotency.options.js';
import { IdempotencyService } from './idempotency.service.js';
import { INTERCEPTOR, OPTIONS, TEST_CONTROL } from './idempotency.tokens.js';
import { Keyring } from './keys/keyring.js';
import { RecordRepository } from './keys/record.repository.js';
import { Sweeper, type Sweepable } from './keys/sweeper.js';
import { LedgerSweep } from './ledger/storage/ledger-sweep.js';
import { ledgerProviders } from './ledger/ledger.providers.js';
import { OperationExplorer } from './operation.explorer.js';
import { checkModuleOptions } from './operation/module-options.js';
import { OperationRegistry } from './operation/operation.registry.js';
import { count, delay } from './operation/option-values.js';
import { outboxProviders } from './outbox/outbox.providers.js';
import { TestControl } from './testing/test-control.js';
import { AmbientTransaction } from './transaction/ambient-transaction.js';
import { GraphqlTransport } from './transports/graphql/graphql.transport.js';
import { JobTransport } from './transports/jobs/job.transport.js';
import { MessageTransport } from './transports/messages/message.transport.js';
import { addOutermostInterceptor } from './transports/nest/enhancers.js';
import { RouteNamer } from './transports/nest/route-namer.js';

const DIALECT = Symbol('dialect');

const option = (name: keyof Options): string => `"${name}" of IdempotencyModule`;

export const providers: Provider[] = [
  // `forRoot` replaces these two.
  { provide: OPTIONS, useFactory: refuseBareImport },
  { provide: CONTROLLER, useFactory: refuseBareImport },
  {
    provide: DIALECT,
    inject: [OPTIONS, ModuleRef],
    useFactory: async (options: Options, moduleRef: ModuleRef) => {
      checkModuleOptions(options);
      return createDialect(await findDataSource(options, moduleRef), dataSourceName(options));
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
    inject: [OPTIONS, DIALECT, ConnectionPool],
    useFactory: (options: Options, dialect: Dialect, pool: ConnectionPool) =>
      AmbientTransaction.install(dialect, pool, dataSourceName(options)),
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
      new Admission(pool, {
        maxRunning: count(options.maxRunning ?? 500, option('maxRunning')),
        maxWaiting: count(options.maxWaiting ?? 1000, option('maxWaiting')),
        timeout:
          options.connectionTimeout === undefined
            ? undefined
            : delay(options.connectionTimeout, option('connectionTimeout')),
      }),
  },
  {
    provide: Sweeper,
    inject: [OPTIONS, RecordRepository, LedgerSweep],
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
  OperationExplorer,
  RouteNamer,
  ClaimConnections,
  Claimer,
  Executor,
  HttpTransport,
  GraphqlTransport,
  MessageTransport,
  JobTransport,
  IdempotencyService,
  RouteMounter,
  StatusRoutes,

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

async function findDataSource({ dataSource }: Options, moduleRef: ModuleRef): Promise<DataSource> {
  if (typeof dataSource === 'object') return dataSource;

  // The name may come from an async factory, so the token is known only now. Injecting it, unlike
  // `moduleRef.get`, waits for the data source to connect.
  class DataSourceHolder {
    constructor(@Optional() @Inject(getDataSourceToken(dataSource)) readonly found?: unknown) {}
  }
  const name = dataSource ?? 'default';
  const { found } = await moduleRef.create(DataSourceHolder);
  if (!found) {
    throw new Error(
      `IdempotencyModule finds no data source named "${name}", so it has nowhere to store keys. ` +
        `Import TypeOrmModule.forRoot, or name your data source in the "dataSource" option.`,
    );
  }
  return found as DataSource;
}
