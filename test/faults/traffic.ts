import { type Instruction, LEVELS, WALLETS } from './payments.js';
import type { Seeded } from './seeded.js';

const BRIEF_KEYS = 4;

/**
 * What the traffic's key with this number asks for. Without shared locks none reaches the provider,
 * and no key expires: a rival may then write inside a window, and commit after it.
 */
export function drawInstruction(
  index: number,
  random: Seeded,
  { sharesLocks }: { sharesLocks: boolean },
): Instruction {
  if (random.percent(8) && sharesLocks) {
    return { key: `brief-${random.below(BRIEF_KEYS)}`, route: 'brief', amount: 1 };
  }
  const payment = { key: `key-${index}`, route: 'default', amount: 1 + random.below(100) };
  if (random.percent(5))
    return { ...payment, route: random.pick(['default', 'ledger']), declined: true };
  if (random.percent(15)) {
    const [reads, from, to] = [1, 2, 3].map(() => random.below(WALLETS - 4));
    const transfer = { reads, from, to };
    return { ...payment, route: random.pick(LEVELS), transfer, swallows: random.percent(50) };
  }
  if (sharesLocks && random.percent(12))
    return { ...payment, route: 'effects', order: `order-${index}` };
  if (random.percent(72)) return payment;
  const route =
    sharesLocks && random.percent(50) ? random.pick(['external', 'external-once']) : 'ledger';
  return { ...payment, route, order: `order-${index}` };
}
