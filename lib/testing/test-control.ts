import {
  Inject,
  Injectable,
  Optional,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { In } from 'typeorm';
import { Executor } from '../core/attempt/executor.js';
import type { IdempotencyInterceptor } from '../core/discovery/idempotency.interceptor.js';
import { RouteList } from '../core/discovery/route-list.js';
import type { Identifier } from '../core/idempotency.options.js';
import { INTERCEPTOR, ROUTE_LIST } from '../core/idempotency.tokens.js';
import { RouteNamer } from '../core/transports/nest/route-namer.js';
import { OperationRegistry } from '../core/operation/operation.registry.js';
import { keyId } from '../protocol/identity.js';
import { Database } from '../core/database/database.js';
import { IdempotencyRecord } from '../core/keys/idempotency-record.entity.js';
import { Sweeper } from '../core/keys/sweeper.js';

/**
 * Does the work of `/testing` inside the app. It is found by a token, because a test may load the
 * ES module build while the app runs the CommonJS one.
 */
@Injectable()
export class TestControl implements OnModuleInit, OnApplicationShutdown {
  hasStarted = false;
  /** Present once `checkRetries` has been called. */
  stopCheck?: () => void;

  constructor(
    private readonly database: Database,
    private readonly sweeper: Sweeper,
    private readonly modules: ModulesContainer,
    readonly operations: OperationRegistry,
    readonly executor: Executor,
    readonly namer: RouteNamer,
    @Inject(ROUTE_LIST) readonly routes: RouteList,
    @Inject(INTERCEPTOR) readonly interceptor: IdempotencyInterceptor,
    /** Early Nest 10 has none in a standalone app. */
    @Optional() private readonly config?: ApplicationConfig,
  ) {}

  onModuleInit(): void {
    this.hasStarted = true;
  }

  onApplicationShutdown(): void {
    this.stopCheck?.();
  }

  /** The instances of the app's providers and guards. */
  providers(): object[] {
    const instances = [...this.modules.values()]
      .flatMap(({ providers, injectables }) => [...providers.values(), ...injectables.values()])
      .map(({ instance }): unknown => instance);
    return [...instances, ...(this.config?.getGlobalGuards() ?? [])].filter(
      (each): each is object => typeof each === 'object' && each !== null,
    );
  }

  /** False if there is no such record. */
  async expire(account: Identifier, operation: string, key: string): Promise<boolean> {
    const { database, operations } = this;
    const id = In(
      operations
        .accountsFor(account, operation)
        .flatMap((each) => operations.scopesOf(operation).map((scope) => keyId(each, scope, key))),
    );
    const table = database.table(IdempotencyRecord, 'record');
    if ((await database.select(table.select(['id']).where({ id }))).length === 0) return false;
    await database.execute(
      table.update({ expiresAt: () => `${database.nowSql} - 1` }).where({ id }),
    );
    return true;
  }

  /** Every header from which one of the app's operations reads its key. */
  keyHeaders(): string[] {
    return [...this.operations.keyHeaders];
  }

  sweep(): Promise<void> {
    return this.sweeper.sweep();
  }
}
