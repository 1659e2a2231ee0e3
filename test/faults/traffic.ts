import { type Instruction, LEVELS, WALLETS } from './payments.js';
import type { Seeded } from './seeded.js';

const BRIEF_KEYS = 4;

/** What the traffic's key with this number asks for. Without `calls`, none reaches the provider. */
export function drawInstruction(
  index: number,
  random: Seeded,
  { calls }: { calls: boolean },
): Instruction {
  if (random.percent(8)) {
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
  if (random.percent(75)) return payment;
  const route = calls && random.percent(50) ? random.pick(['external', 'external-once']) : 'ledger';
  return { ...payment, route, order: `order-${index}` };
}
