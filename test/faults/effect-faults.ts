import type { DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { groupBy, type PaymentRow, type Violation } from './checker.js';
import type { Fleet } from './fleet.js';
import type { Delivery } from './history.js';
import { checkMessages } from './message-checker.js';
import type { Faults } from './scene.js';

export const EFFECT_KILLS: Faults = {
  'kill -9 in settled()': async ({ fleet, clients }) => {
    await fleet.whole();
    const instruction = clients.instruction({ route: 'effects' });
    // Any worker may be the one to make the call.
    const gates = await Promise.all(
      fleet.instances.map(({ process }) => process.hold(`settling ${instruction.key}`)),
    );
    await clients.settle(instruction);
    const caller = () => fleet.instances.find((_, index) => gates[index].arrivals > 0) ?? null;
    try {
      await (await until(caller, 60_000))!.restart();
    } finally {
      for (const gate of gates) gate.open();
    }
  },
};

/** Waits for the workers, and then follows each accepted order through the books and the rows. */
export async function auditEffects(
  fleet: Fleet,
  history: Delivery[],
  payments: PaymentRow[],
  { name, url }: DatabaseAddress,
): Promise<Violation[]> {
  const owed = name === 'postgres' ? '"settledCallTries"' : 'settledCallTries';
  const findOpen = () =>
    queryOnce(
      url,
      `SELECT id, name, state FROM idempotency_effect
        WHERE mode = 'outbox' AND (state <> 'confirmed' OR ${owed} IS NOT NULL)`,
    );
  await until(async () => (await findOpen()).length === 0, 60_000).catch(() => undefined);
  const violations = (await findOpen()).map((effect) => ({
    rule: 'no effect is stuck',
    detail: JSON.stringify(effect),
  }));

  const counterOf = (rows: { instruction: string }[]) => {
    const groups = groupBy(rows, ({ instruction }) => instruction);
    return (key: string) => groups.get(key)?.length ?? 0;
  };
  const settlements = await queryOnce(url, 'SELECT instruction FROM settlement');
  const [accepted, booked, settled] = [payments, fleet.provider.charges, settlements].map(
    counterOf,
  );
  const keys = history.flatMap(({ instruction: { key, route } }) =>
    route === 'effects' ? key : [],
  );
  for (const key of new Set(keys)) {
    const steps = [
      accepted(key),
      booked(key),
      settled(key),
      booked(`${key}-ship`),
      settled(`${key}-ship`),
    ];
    if (['00000', '11111'].includes(steps.join(''))) continue;
    const detail = `${key} was accepted, charged, marked paid, shipped and marked shipped ${steps} times`;
    violations.push({ rule: 'an order is charged, marked and shipped once', detail });
  }

  const instructions = new Map(history.map(({ instruction }) => [instruction.key, instruction]));
  const mails = [...instructions.values()].flatMap(({ key, mails: length = 0 }) =>
    accepted(key) > 0 ? Array.from({ length }, (_, n) => `${key}-mail-${n}`) : [],
  );
  const feeds = await queryOnce(url, 'SELECT * FROM feed');
  const received = fleet.provider.charges.map(({ instruction }) => instruction);
  return [...violations, ...checkMessages({ feeds, mails, received })];
}
