import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { idempotencyEntities, IdempotencyModule } from 'nestjs-typeorm-idempotency';
import { connectionOptions, type DatabaseAddress } from '../../support/database.js';
import { capturingLogger } from '../../support/logs.js';

export const dispatch = { interval: 50, concurrency: 2 };

/** A process with handlers and no routes. */
export function startWorker(database: DatabaseAddress, providers, options = {}) {
  @Module({
    imports: [
      TypeOrmModule.forRoot({ ...connectionOptions(database), entities: [...idempotencyEntities] }),
      IdempotencyModule.forRoot({ dispatch, ...options }),
    ],
    providers,
  })
  class WorkerModule {}
  return NestFactory.createApplicationContext(WorkerModule, {
    logger: capturingLogger,
    abortOnError: false,
  });
}
