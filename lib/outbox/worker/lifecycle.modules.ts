import { Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Dispatcher } from './dispatcher.js';

// A handler may use any provider of the app, so the workers must start after every bootstrap hook
// and stop before every destroy hook. Nest calls those hooks module by module, starting with the
// greatest `distance` from the root. These two modules put themselves at the ends of that order.

/** Boots last. Since version 11, Nest shuts down in the reverse order, and so destroys it first. */
@Module({})
export class LastToBootModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    modules: ModulesContainer,
    private readonly dispatcher: Dispatcher,
  ) {
    setDistance(modules, LastToBootModule, -1);
  }

  onApplicationBootstrap(): Promise<void> {
    return this.dispatcher.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.dispatcher.stop();
  }
}

/** Nest 10 shuts down in the order in which it boots, and so destroys this one first. */
@Module({})
export class FirstToBootModule implements OnModuleDestroy {
  constructor(
    modules: ModulesContainer,
    private readonly dispatcher: Dispatcher,
  ) {
    setDistance(modules, FirstToBootModule, Infinity);
  }

  onModuleDestroy(): Promise<void> {
    return this.dispatcher.stop();
  }
}

function setDistance(modules: ModulesContainer, type: object, distance: number): void {
  for (const module of modules.values()) if (module.metatype === type) module.distance = distance;
}
