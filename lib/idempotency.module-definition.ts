import { ConfigurableModuleBuilder } from '@nestjs/common';
import { CONTROLLER } from './transports/http/routes/route-mounter.js';
import { createController } from './transports/nest/late-routes.js';
import type { IdempotencyModuleOptions } from './idempotency.options.js';
import { OPTIONS } from './idempotency.tokens.js';
import { SkipIdempotency } from './idempotent.decorator.js';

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
