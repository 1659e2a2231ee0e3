import type { ExecutionContext } from '@nestjs/common';
import type { IncomingMessage } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { isProxy } from 'node:util/types';
import { rawOf } from '../../core/transports/http/platform.js';
import type { SecondSends } from './second-send.js';

const LIMITER = /throttl|rate.?limit|limiter/i;

type Method = (...args: unknown[]) => unknown;

/** What Jest's and Vitest's mocks have in common. */
interface Mock extends Method {
  _isMockFunction?: boolean;
  mock: { calls: unknown[][]; results: { type: string; value: unknown }[] };
  getMockImplementation(): Method | undefined;
}

/** A suite may give one mock to each of its apps in turn. */
const hiddenFrom = new WeakMap<Method, SecondSends>();

/**
 * A second send passes the app's guards, and the suite must not be able to tell. So it is let past a
 * guard that limits rates, and a provider's mock or spy answers it without counting the call.
 */
export function hideFromCounters(providers: object[], sends: SecondSends): void {
  const isSecondSend = (name: string, [context]: unknown[]): boolean =>
    name === 'canActivate' &&
    (context as Partial<ExecutionContext> | undefined)?.getType?.() === 'http'
      ? sends.of(rawOf((context as ExecutionContext).getArgByIndex<IncomingMessage>(0))) !==
        undefined
      : sends.current !== undefined;
  const divert = (provider: object, name: string, instead: Method): void => {
    const method = Reflect.get(provider, name) as Method;
    if (hiddenFrom.get(method) === sends) return;
    const proxy = new Proxy(method, {
      apply: (_method, self, args) =>
        (isSecondSend(name, args) ? instead : method).apply(self, args),
    });
    hiddenFrom.set(proxy, sends);
    Reflect.set(provider, name, proxy);
  };

  // Merely looking at a proxy, such as one of nestjs-cls, can throw.
  for (const provider of providers.filter((each) => !isProxy(each))) {
    if (isLimiter(provider)) divert(provider, 'canActivate', () => true);
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(provider))) {
      const mock = value as Mock;
      if (typeof mock !== 'function' || mock._isMockFunction !== true) continue;
      divert(provider, name, function (this: unknown, ...args) {
        // The test may have given it an answer for one call, which the first request has used up.
        const earlier = sends.current?.isLastTry ? latestResultOf(mock, args) : undefined;
        if (earlier?.type === 'return') return earlier.value;
        const spiedOn = Reflect.get(Object(Object.getPrototypeOf(provider)), name) as unknown;
        const method = mock.getMockImplementation() ?? (spiedOn as Method | undefined);
        // A mock with neither was given its answers one by one, and the next is another request's.
        return method ? method.apply(this, args) : mock.mock.results.at(-1)?.value;
      });
    }
  }
}

function latestResultOf({ mock }: Mock, args: unknown[]): Mock['mock']['results'][0] | undefined {
  // A copy, since Jest makes its lists outside the sandbox, with another prototype.
  return mock.results[mock.calls.findLastIndex((call) => isDeepStrictEqual([...call], args))];
}

function isLimiter(provider: object): boolean {
  for (let type: unknown = provider.constructor; type; type = Object.getPrototypeOf(type)) {
    if (LIMITER.test((type as Method).name)) return 'canActivate' in provider;
  }
  return false;
}
