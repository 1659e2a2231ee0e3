import { Injectable, Logger } from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { LedgerTables } from '../../ledger/storage/ledger-tables.js';
import { unknownOptions, type OptionNames } from '../../core/operation/option-names.js';
import { count, delay, duration, label, oneOf } from '../../core/operation/option-values.js';
import {
  EFFECT_HANDLER,
  type EffectHandler,
  type EffectHandlerOptions,
} from '../api/effect-handler.decorator.js';

/** A handler with its options resolved and checked. Durations are milliseconds. */
export interface Handler {
  readonly name: string;
  readonly authority: string;
  readonly window: number;
  readonly payment: boolean;
  readonly label: string | null;
  readonly timeout: number;
  readonly absentAfter: number;
  readonly maxTries: number;
  readonly maxOutage: number;
  readonly backoff: { initial: number; max: number };
  /** `timeout` and `maxTries` for a `settled` call. */
  readonly callTimeout: number;
  readonly maxCallTries: number;
  /** The file and line of its `@EffectHandler`. */
  readonly declaredAt?: string;
  readonly provider: EffectHandler;
}

/** Only its timeout frees a `settled` call from a silent connection, however slow the provider is. */
const MAX_CALL_TIME = 30_000;
/** A `maxTries` of 1 is meant for the provider, and one crash must not leave an order unpaid. */
const MIN_CALL_TRIES = 3;

const HANDLER_OPTIONS: OptionNames<EffectHandlerOptions> = {
  authority: true,
  window: true,
  payment: true,
  label: true,
  timeout: true,
  absentAfter: true,
  maxTries: true,
  maxOutage: true,
  backoff: { initial: true, max: true },
};

interface Declaration {
  name: string;
  options: EffectHandlerOptions;
  declaredAt?: string;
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

function resolve(
  { name, options, declaredAt }: Declaration,
  owner: string,
): Omit<Handler, 'provider'> {
  const of = (option: string): string => `"${option}" of ${owner}`;
  const timeout = delay(options.timeout ?? '30s', of('timeout'));
  const maxTries = count(options.maxTries ?? 15, of('maxTries'));
  return {
    declaredAt,
    name: label(name, `The name of ${owner}`),
    authority: label(options.authority, of('authority')),
    window: duration(options.window, of('window'), { min: 0 }),
    payment: oneOf(options.payment ?? false, [true, false], of('payment')),
    label: options.label === undefined ? null : displayText(options.label, of('label')),
    timeout,
    callTimeout: Math.min(timeout, MAX_CALL_TIME),
    absentAfter: duration(options.absentAfter ?? '5m', of('absentAfter'), { min: 0 }),
    maxTries,
    maxCallTries: Math.max(maxTries, MIN_CALL_TRIES),
    maxOutage: duration(options.maxOutage ?? '1h', of('maxOutage'), { min: 0 }),
    backoff: {
      initial: duration(options.backoff?.initial ?? '1s', of('backoff.initial')),
      max: duration(options.backoff?.max ?? '15m', of('backoff.max')),
    },
  };
}

/** Unlike a name, it may be in any language. */
function displayText(value: unknown, name: string): string {
  const text = typeof value === 'string' ? value.trim() : '';
  if (/^\P{Cc}{1,100}$/u.test(text)) return text;
  throw new Error(`${name} must be a text of 1 to 100 characters, such as 'Shipment'.`);
}
