import 'reflect-metadata';
import type {
  CanActivate,
  ExecutionContext,
  INestApplication,
  ModuleMetadata,
  NestApplicationOptions,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import { idempotencyEntities, IdempotencyModule } from 'nestjs-typeorm-idempotency';
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { DataSource, type DataSourceOptions, type EntityTarget, MoreThan } from 'typeorm';
import { connectionOptions, type DatabaseAddress, TestDatabase } from './database.js';
import { until } from './gates.js';
import { expectNothingHeld } from './held.js';
import { ACCOUNT_HEADER, HttpClient } from './http-client.js';
import { capturingLogger, type LogLine, openLogs } from './logs.js';
import type { DatabaseName, Platform } from './targets.js';

export interface AppTarget {
  /** A name gives the app a fresh database, which is dropped with it. */
  database: DatabaseName | DatabaseAddress;
  platform?: Platform;
}

export interface AppOptions extends Pick<ModuleMetadata, 'imports' | 'controllers' | 'providers'> {
  /** Synchronized, and open to `@InjectRepository`. */
  entities?: Parameters<typeof TypeOrmModule.forFeature>[0];
  /** For `IdempotencyModule.forRoot`. `false` leaves the module out. */
  idempotency?: Parameters<typeof IdempotencyModule.forRoot>[0] | false;
  /** Overrides for `TypeOrmModule.forRoot`, such as `poolSize` or `name`. */
  typeorm?: Partial<DataSourceOptions> & { name?: string };
  /** For `createNestApplication`, such as `rawBody`. */
  nest?: NestApplicationOptions;
  /** For Fastify's adapter, such as `bodyLimit`. */
  fastify?: object;
  /** Runs before the app is initialized. */
  configure?: (app: INestApplication) => unknown;
  port?: number;
}

/** Stands in for authentication. It sets `request.user.id`, the module's default account. */
class AccountGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const graphql = context.getType<string>() === 'graphql';
    const request = graphql ? context.getArgByIndex(2).req : context.getArgByIndex(0);
    const id = request?.headers?.[ACCOUNT_HEADER];
    if (id !== undefined) request.user = { id };
    return true;
  }
}

async function createAdapter(platform: Platform, { fastify }: AppOptions) {
  return platform === 'fastify'
    ? new (await import('@nestjs/platform-fastify')).FastifyAdapter(fastify)
    : new (await import('@nestjs/platform-express')).ExpressAdapter();
}

/** A real Nest app on a loopback port, and a client for it. */
export class TestApp extends HttpClient {
  nest!: INestApplication;
  dataSource!: DataSource;
  readonly database: TestDatabase;
  readonly logs: LogLine[] = [];
  private readonly ownDatabase?: TestDatabase;
  private connecting?: Promise<DataSource>;
  private closing?: Promise<void>;

  constructor(
    private readonly target: AppTarget,
    private readonly options: AppOptions = {},
  ) {
    super();
    if (typeof target.database === 'string') this.ownDatabase = new TestDatabase(target.database);
    this.database = this.ownDatabase ?? (target.database as TestDatabase);
  }

  async start(): Promise<this> {
    openLogs.add(this.logs);
    try {
      await this.ownDatabase?.create();
      const module = await Test.createTestingModule(this.metadata())
        .setLogger(capturingLogger)
        .compile();
      this.dataSource = module.get(getDataSourceToken(this.options.typeorm?.name));
      this.nest = module.createNestApplication(
        await createAdapter(this.target.platform ?? 'express', this.options),
        this.options.nest,
      );
      await this.options.configure?.(this.nest);
      await this.nest.listen(this.options.port ?? 0, '127.0.0.1');
      this.url = `http://127.0.0.1:${this.nest.getHttpServer().address().port}`;
      return this;
    } catch (error) {
      // Closing a half-started app can fail too, and would hide the reason.
      await this.close().catch(() => undefined);
      throw error;
    }
  }

  count(entity: EntityTarget<object>, where?: object): Promise<number> {
    return this.dataSource.getRepository(entity).count({ where });
  }

  async expectNothingHeld(): Promise<void> {
    await expectNothingHeld(this.database, this.dataSource);
    if (!this.dataSource.hasMetadata('IdempotencyLease')) return;
    const isLive = { expiresAt: MoreThan(Date.now()) };
    await until(async () => assert.equal(await this.count('IdempotencyLease', isLive), 0), 5000);
  }

  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    try {
      await this.nest?.close();
    } finally {
      // Nest closes nothing for a module that failed to compile, and may still be connecting.
      await setImmediate()
        .then(() => this.connecting)
        .catch(() => undefined);
      if (this.dataSource?.isInitialized) await this.dataSource.destroy();
      openLogs.delete(this.logs);
      await this.ownDatabase?.drop();
    }
  }

  private metadata(): ModuleMetadata {
    const { entities = [], idempotency = {}, typeorm } = this.options;
    const { imports = [], controllers, providers = [] } = this.options;
    return {
      imports: [
        TypeOrmModule.forRootAsync({
          name: typeorm?.name,
          useFactory: () => ({
            ...connectionOptions(this.database),
            entities: [...entities, ...idempotencyEntities],
            synchronize: true,
            retryAttempts: 0,
            ...typeorm,
          }),
          dataSourceFactory: (options) =>
            (this.connecting = (this.dataSource = new DataSource(options!)).initialize()),
        }),
        TypeOrmModule.forFeature(entities, typeorm?.name),
        ...(idempotency ? [IdempotencyModule.forRoot(idempotency)] : []),
        ...imports,
      ],
      controllers,
      providers: [{ provide: APP_GUARD, useClass: AccountGuard }, ...providers],
    };
  }
}

export function startApp(target: AppTarget, options?: AppOptions): Promise<TestApp> {
  return new TestApp(target, options).start();
}
