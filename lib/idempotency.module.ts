import { Global, Inject, Module, type DynamicModule, type NestModule } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { ConsoleRoutes } from './console/console.routes.js';
import { StatusRoutes } from './ledger/status/status.routes.js';
import { ConfigurableModuleClass } from './idempotency.module-definition.js';
import type { IdempotencyModuleOptions } from './core/idempotency.options.js';
import { providers } from './idempotency.providers.js';
import { IdempotencyService } from './idempotency.service.js';
import { INTERCEPTOR, OPTIONS, ROUTE_LIST } from './core/idempotency.tokens.js';
import { OperationLedger } from './ledger/operation-ledger.js';
import { OperationExplorer } from './core/discovery/operation.explorer.js';
import { RouteList } from './core/discovery/route-list.js';
import { EffectOutbox } from './outbox/api/effect-outbox.js';
import { Dispatcher } from './outbox/worker/dispatcher.js';
import { FirstToBootModule, LastToBootModule } from './outbox/worker/lifecycle.modules.js';

/** Import it once, in the root module, beside `TypeOrmModule.forRoot`. */
@Global()
@Module({
  imports: [DiscoveryModule, FirstToBootModule, LastToBootModule],
  providers,
  exports: [IdempotencyService, OperationLedger, EffectOutbox, Dispatcher, INTERCEPTOR, OPTIONS],
})
export class IdempotencyModule extends ConfigurableModuleClass implements NestModule {
  /** @internal */
  constructor(
    private readonly explorer: OperationExplorer,
    @Inject(ROUTE_LIST) private readonly routes: RouteList,
    private readonly statusRoutes: StatusRoutes,
    private readonly consoleRoutes: ConsoleRoutes,
  ) {
    super();
  }

  static forRoot(options: IdempotencyModuleOptions = {}): DynamicModule {
    return super.forRoot(options);
  }

  /** The one hook that runs after every provider exists and before Nest reads the routes. */
  async configure(): Promise<void> {
    this.explorer.registerRoutes();
    this.routes.logSummary();
    await this.statusRoutes.mount();
    await this.consoleRoutes.mount();
  }
}
