import 'reflect-metadata';
import {
  Catch,
  ClassSerializerInterceptor,
  ForbiddenException,
  HttpException,
  Module,
  ValidationPipe,
  VersioningType,
  type ArgumentsHost,
} from '@nestjs/common';
import { NestFactory, Reflector } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import {
  idempotencyEntities,
  idempotencyMigrations,
  IdempotencyModule,
} from 'nestjs-typeorm-idempotency';
import pg from 'pg';
import { DataSource, DefaultNamingStrategy } from 'typeorm';
import { AuthModule } from './auth.js';
import { BonusesModule, IdempotencyRecord } from './bonuses.js';
import { Order, OrdersModule } from './orders.js';
import { User, UsersModule } from './users.js';

@Catch()
class EveryErrorFilter {
  catch(error: Error, host: ArgumentsHost) {
    const status = error instanceof HttpException ? error.getStatus() : 500;
    const body = { failure: error.message, isForbidden: error instanceof ForbiddenException };
    host.switchToHttp().getResponse().status(status).json(body);
  }
}

/** With it, the module's tables would move if a minifier renamed their entities. */
class ByClassName extends DefaultNamingStrategy {
  override tableName(className: string, given: string) {
    return given.startsWith('idempotency_') ? className : given;
  }
}

@Module({
  imports: [
    TypeOrmModule.forRoot({
      type: 'postgres',
      driver: pg,
      url: process.env.DATABASE_URL,
      namingStrategy: new ByClassName(),
      entities: [User, Order, IdempotencyRecord, ...idempotencyEntities],
      migrations: idempotencyMigrations,
      migrationsRun: true,
      retryAttempts: 0,
    }),
    IdempotencyModule.forRoot({ everyRoute: true }),
    AuthModule,
    UsersModule,
    OrdersModule,
    BonusesModule,
  ],
})
class AppModule {}

async function main() {
  const app = await NestFactory.create(AppModule, { logger: ['error', 'warn'] });
  await app.get(DataSource).query(`
    CREATE TABLE users (id serial, email text, credits int DEFAULT 0, "passwordHash" text);
    CREATE TABLE orders (id serial, sku text);
    CREATE TABLE legacy_keys (key text)`);
  app.setGlobalPrefix('api');
  app.enableVersioning({ type: VersioningType.URI, defaultVersion: '1' });
  app.useGlobalPipes(new ValidationPipe());
  app.useGlobalInterceptors(new ClassSerializerInterceptor(app.get(Reflector)));
  app.useGlobalFilters(new EveryErrorFilter());
  await app.listen(0, '127.0.0.1');
  process.once('disconnect', () => process.exit());
  process.send!(await app.getUrl());
}

void main();
