import { type Instruction, LEVELS, SEQUENCES, WALLETS } from './payments.js';
import type { Seeded } from './seeded.js';

/** A few keys are used again and again. They change now and then, since a kill blocks them. */
const BRIEF_KEYS = 4;
const BRIEF_TURN = 200;

/** What the traffic's key with this number asks for. */
export function drawInstruction(index: number, random: Seeded): Instruction {
  if (random.percent(8)) {
    const key = `brief-${Math.floor(index / BRIEF_TURN)}-${random.below(BRIEF_KEYS)}`;
    return { key, route: 'brief', amount: 1 };
  }
  const payment = { key: `key-${index}`, route: 'default', amount: 1 + random.below(100) };
  if (random.percent(5))
    return { ...payment, route: random.pick(['default', 'ledger']), declined: true };
  if (random.percent(20)) {
    const [calls, declined] = [random.percent(10), random.percent(5)];
    return { ...payment, route: 'every-route', calls, declined };
  }
  if (random.percent(3)) return { ...payment, calls: true };
  if (random.percent(15)) {
    const [reads, from, to] = [1, 2, 3].map(() => random.below(WALLETS - 4));
    const transfer = { reads, from, to };
    return { ...payment, route: random.pick(LEVELS), transfer, swallows: random.percent(50) };
  }
  if (random.percent(12)) return { ...payment, route: 'effects', order: `order-${index}` };
  if (random.percent(8)) return { ...payment, route: 'updates', sequence: random.below(SEQUENCES) };
  if (random.percent(72)) return payment;
  const route = random.percent(50) ? random.pick(['external', 'external-once']) : 'ledger';
  return { ...payment, route, order: `order-${index}` };
}
