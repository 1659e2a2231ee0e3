import { Module, ValidationPipe, type DynamicModule } from '@nestjs/common';
import { APP_PIPE } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { IdempotencyModule, idempotencyEntities } from 'nestjs-typeorm-idempotency';
import { AccountsModule } from './accounts/accounts.module.js';
import { CustomerGuard, type CustomerRequest } from './accounts/customer.guard.js';
import { databaseOptions } from './database.options.js';
import { OrdersModule } from './orders/orders.module.js';
import { PaymentsModule } from './payments/payments.module.js';
import { ProductsModule } from './products/products.module.js';
import { ReservationsModule } from './reservations/reservations.module.js';
import { ShopConfig } from './shop.config.js';
import { StaffGuard, type StaffRequest } from './support/staff.guard.js';
import { SupportModule } from './support/support.module.js';

@Module({
  imports: [
    AccountsModule,
    ProductsModule,
    OrdersModule,
    ReservationsModule,
    PaymentsModule,
    SupportModule,
  ],
  providers: [
    {
      provide: APP_PIPE,
      useValue: new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true }),
    },
  ],
})
export class AppModule {
  static register(config: ShopConfig): DynamicModule {
    return {
      module: AppModule,
      global: true,
      imports: [
        TypeOrmModule.forRoot({
          ...databaseOptions(config.databaseUrl),
          entities: [...idempotencyEntities],
          autoLoadEntities: true,
          // In production, add ...idempotencyMigrations to your migrations instead.
          synchronize: true,
        }),
        IdempotencyModule.forRoot({
          account: (request: CustomerRequest) => request.user.id,
          window: config.window,
          routes: { path: 'idempotency', guards: [CustomerGuard] },
          console: {
            path: 'console',
            guards: [StaffGuard],
            // The guard admits only staff, and all of them may both read and decide.
            authorize: (request: StaffRequest) => request.staff !== undefined,
            businessIdLabel: (operation) =>
              operation === 'payments.create' ? 'Order number' : 'Purchase order',
            actor: (request: StaffRequest) => request.staff,
          },
        }),
      ],
      providers: [{ provide: ShopConfig, useValue: config }],
      exports: [ShopConfig],
    };
  }
}
