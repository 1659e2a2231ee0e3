import { Injectable, Logger } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { LedgerTables } from '../ledger/storage/ledger-tables.js';
import { unknownOptions, type OptionNames } from '../operation/option-names.js';
import { count, delay, duration, label } from '../operation/option-values.js';
import {
  EFFECT_HANDLER,
  type EffectHandler,
  type EffectHandlerOptions,
} from './effect-handler.decorator.js';

/** A handler with its options resolved and checked. Durations are milliseconds. */
export interface Handler {
  readonly name: string;
  readonly authority: string;
  readonly window: number;
  readonly timeout: number;
  readonly absentAfter: number;
  readonly maxTries: number;
  readonly maxOutage: number;
  readonly backoff: { initial: number; max: number };
  readonly provider: EffectHandler;
}

const HANDLER_OPTIONS: OptionNames<EffectHandlerOptions> = {
  authority: true,
  window: true,
  timeout: true,
  absentAfter: true,
  maxTries: true,
  maxOutage: true,
  backoff: { initial: true, max: true },
};

interface Declaration {
  name: string;
  options: EffectHandlerOptions;
}

/** The `@EffectHandler` providers of this process, found once all providers exist. */
@Injectable()
export class HandlerRegistry {
  private handlers?: Map<string, Handler>;

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly tables: LedgerTables,
  ) {}

  named(name: string): Handler | undefined {
    return (this.handlers ??= this.explore()).get(name);
  }

  all(): Handler[] {
    return [...(this.handlers ??= this.explore()).values()];
  }

  private explore(): Map<string, Handler> {
    const handlers = new Map<string, Handler>();
    for (const wrapper of this.discovery.getProviders()) {
      const provider = wrapper.instance as EffectHandler | undefined;
      const type: unknown = provider?.constructor ?? wrapper.metatype;
      if (typeof type !== 'function') continue;
      const declared = Reflect.getMetadata(EFFECT_HANDLER, type) as Declaration | undefined;
      // An alias gives the same instance under a second token.
      if (!declared || (provider && handlers.get(declared.name)?.provider === provider)) continue;

      const owner = `@EffectHandler ${type.name}`;
      this.tables.assertExist(owner);
      if (!wrapper.isDependencyTreeStatic() || wrapper.isTransient) {
        throw new Error(
          `${owner} is not a singleton, but effects are delivered outside any request. ` +
            `Give it and its dependencies the default scope.`,
        );
      }
      if (typeof provider?.deliver !== 'function') {
        throw new Error(`${owner} has no deliver(), so its effects could not be sent. Add one.`);
      }
      if (handlers.has(declared.name)) {
        throw new Error(
          `${owner} is a second handler for "${declared.name}". ` +
            `Provide one handler for each name, in one module.`,
        );
      }
      for (const warning of unknownOptions(declared.options, HANDLER_OPTIONS, owner)) {
        new Logger('Idempotency').warn(warning);
      }
      handlers.set(declared.name, { ...resolve(declared, owner), provider });
    }
    return handlers;
  }
}

function resolve({ name, options }: Declaration, owner: string): Omit<Handler, 'provider'> {
  const of = (option: string): string => `"${option}" of ${owner}`;
  return {
    name: label(name, `The name of ${owner}`),
    authority: label(options.authority, of('authority')),
    window: duration(options.window, of('window'), { min: 0 }),
    timeout: delay(options.timeout ?? '30s', of('timeout')),
    absentAfter: duration(options.absentAfter ?? '5m', of('absentAfter'), { min: 0 }),
    maxTries: count(options.maxTries ?? 15, of('maxTries')),
    maxOutage: duration(options.maxOutage ?? '1h', of('maxOutage'), { min: 0 }),
    backoff: {
      initial: duration(options.backoff?.initial ?? '1s', of('backoff.initial')),
      max: duration(options.backoff?.max ?? '15m', of('backoff.max')),
    },
  };
}
