import { setTimeout as sleep } from 'node:timers/promises';
import type { DatabaseAddress } from '../support/database.js';
import { until } from '../support/gates.js';
import { queryOnce } from '../support/servers/sql.js';
import { groupBy, type PaymentRow, type Violation } from './checker.js';
import type { Fleet } from './fleet.js';
import type { Delivery } from './history.js';
import { TIMEOUT } from './payments.js';
import type { Faults } from './scene.js';
import { Missed } from './staged.js';

export const EFFECT_KILLS: Faults = {
  'kill -9 in settled()': async ({ fleet, clients, victim }) => {
    await fleet.whole();
    const instruction = clients.instruction({ route: 'effects' });
    const gate = await victim.process.hold(`settling ${instruction.key}`);
    await clients.settle(instruction, { among: [victim] });
    const isReached = await Promise.race([gate.reached.then(() => true), sleep(TIMEOUT)]);
    if (isReached) return victim.restart();
    gate.open();
    throw new Missed('Another process made the call.');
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
    // A worker of the released version makes no `settled` call, so the chain may end with its step.
    const mayEndAt = fleet.released.length > 0 ? ['11000', '11110'] : [];
    if (['00000', '11111', ...mayEndAt].includes(steps.join(''))) continue;
    const detail = `${key} was accepted, charged, marked paid, shipped and marked shipped ${steps} times`;
    violations.push({ rule: 'an order is charged, marked and shipped once', detail });
  }
  return violations;
}
