import { ConfigurableModuleBuilder } from '@nestjs/common';
import { CONTROLLER } from './core/transports/http/routes/route-mounter.js';
import { createController } from './core/transports/nest/late-routes.js';
import type { IdempotencyModuleOptions } from './core/idempotency.options.js';
import { OPTIONS } from './core/idempotency.tokens.js';
import { SkipIdempotency } from './core/discovery/idempotent.decorator.js';

export const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<IdempotencyModuleOptions>({
  optionsInjectionToken: OPTIONS,
})
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createIdempotencyOptions')
  .setExtras({}, (definition) => {
    const controller = createController();
    SkipIdempotency()(controller);
    const provider = {
      provide: CONTROLLER,
      useValue: { prototype: controller.prototype as object },
    };
    return {
      ...definition,
      controllers: [controller],
      providers: [...(definition.providers ?? []), provider],
    };
  })
  .build();
