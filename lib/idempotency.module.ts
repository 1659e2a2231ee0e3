import { Global, Module, type DynamicModule, type NestModule } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { ConsoleRoutes } from './console/console.routes.js';
import { StatusRoutes } from './transports/http/routes/status.routes.js';
import { ConfigurableModuleClass } from './idempotency.module-definition.js';
import type { IdempotencyModuleOptions } from './idempotency.options.js';
import { providers } from './idempotency.providers.js';
import { IdempotencyService } from './idempotency.service.js';
import { INTERCEPTOR, OPTIONS } from './idempotency.tokens.js';
import { OperationLedger } from './ledger/operation-ledger.js';
import { OperationExplorer } from './operation.explorer.js';
import { EffectOutbox } from './outbox/effect-outbox.js';

/** Import it once, in the root module, beside `TypeOrmModule.forRoot`. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers,
  exports: [IdempotencyService, OperationLedger, EffectOutbox, INTERCEPTOR, OPTIONS],
})
export class IdempotencyModule extends ConfigurableModuleClass implements NestModule {
  /** @internal */
  constructor(
    private readonly explorer: OperationExplorer,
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
    await this.statusRoutes.mount();
    await this.consoleRoutes.mount();
  }
}
