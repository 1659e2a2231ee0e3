import { EffectHandler } from 'nestjs-typeorm-idempotency';

type Options = Partial<Parameters<typeof EffectHandler>[1]>;
type Methods = Partial<Record<'deliver' | 'lookup' | 'settled', (payload, effect) => unknown>>;

/** A handler whose methods are the test's own functions. They are given the payload first. */
export function scripted(name: string, methods: Methods, options: Options = {}) {
  const { deliver, lookup, settled } = methods;
  @EffectHandler(name, {
    authority: name,
    window: 0,
    backoff: { initial: 10, max: 40 },
    ...options,
  })
  class Scripted {
    lookup = lookup && ((effect) => lookup(effect.payload, effect));
    settled = settled && ((effect, outcome) => settled(effect.payload, outcome));

    async deliver(effect) {
      await deliver?.(effect.payload, effect);
      return { reference: `ref-${effect.key}` };
    }
  }
  return Scripted;
}
