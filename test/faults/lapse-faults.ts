// Faults that outlast a lease. Each takes that long, so they strike together, a process each.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/gates.js';
import { delayCommits } from './commit-faults.js';
import { outcomeOf } from './history.js';
import { EVERY_STOP, InFlight } from './in-flight.js';
import type { Instance } from './instance.js';
import { expectRecovery } from './lease-faults.js';
import { FREE_WITHIN, isExternal, LEASE } from './payments.js';
import type { Faults, Scene } from './scene.js';
import { allOf, Staged } from './staged.js';

/** Others take every key of the absent process. When it is back, none of its attempts may commit. */
function outlast(scene: Scene, absent: Instance, leave: () => Promise<() => unknown>) {
  const { clients, witness } = scene;
  const inFlight = new InFlight(clients, absent, EVERY_STOP);
  return inFlight.during(async () => {
    const comeBack = await leave();
    const left = Date.now();
    await inFlight.react(witness).finally(comeBack);

    await inFlight.each(async (staged, stop) => {
      const { key, route } = staged.instruction;
      const late = clients.history.find(
        ({ instruction, status, sent }) =>
          instruction.key === key && status === 409 && sent > left + FREE_WITHIN,
      );
      assert(!late, `${stop}: its key was still taken after ${FREE_WITHIN} ms.`);
      const outcome = outcomeOf(await staged.finish());
      // A hold or an interruption says only that it is in doubt, and the attempt may yet end that.
      if (route === 'external-once' && stop[2] === 'retry') return;
      if (route === 'every-route' && stop[1] === 'written') return;
      assert.match(outcome, /^(5|201 replayed|409|42[23])/, `${stop}: it got ${outcome}.`);
      assert(!(await staged.wasKept()), `${stop}: it committed over its rival.`);
    });
    await expectRecovery({ ...scene, victim: absent });
  });
}

function freeze(scene: Scene, instance: Instance): Promise<void> {
  return outlast(scene, instance, async () => {
    instance.process.freeze();
    return () => instance.process.thaw();
  });
}

/** It also has COMMITs under way, which land after their leases have gone. The checker judges those. */
function cutOff(scene: Scene, instance: Instance): Promise<void> {
  const { clients, witness } = scene;
  return outlast(scene, instance, async () => {
    const late = [
      await delayCommits({ ...scene, victim: instance }, 'on its way', ['external']),
      await delayCommits({ ...scene, victim: instance }, 'slow', ['default']),
    ];
    instance.tap.pauseAll();
    for (const { instruction } of late.flatMap(({ attempts }) => attempts)) {
      const rival = async () => {
        await sleep(LEASE);
        if (isExternal(instruction)) await clients.staff.dismiss(witness, instruction);
        await clients.settle(instruction);
      };
      scene.later(rival());
    }
    return async () => {
      // Time for the rivals to meet the commits while those are still out.
      await sleep(500);
      await allOf(late.map(({ release }) => release()));
      instance.tap.resumeAll();
    };
  });
}

export const LAPSES: Faults = {
  'one process frozen and one cut off, past their leases': async (scene) => {
    const { fleet, clients, victim, witness } = scene;
    const third = fleet.instances.find((each) => each !== victim && each !== witness)!;
    await fleet.whole();
    const live = await new Staged(clients, witness).stopAt('entered');
    try {
      await fleet.without([victim, third], async () => {
        // The traffic's transactions would keep their wallets locked, and so stop the witness.
        await until(() => victim.requests + third.requests === 0, 30_000);
        await allOf([freeze(scene, victim), cutOff(scene, third)]);
      });
      const duplicate = await clients.send(victim, live.instruction);
      assert.equal(duplicate.status, 409, 'A live handler lost its key.');
      assert.equal(outcomeOf(await live.finish()), '201');
    } finally {
      await live.finish();
    }
  },
};
