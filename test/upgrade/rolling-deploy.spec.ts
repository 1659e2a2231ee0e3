import { audit, readStored } from '../faults/audit.js';
import { Clients } from '../faults/clients.js';
import { Fleet } from '../faults/fleet.js';
import { outcomeOf } from '../faults/history.js';
import type { Instance } from '../faults/instance.js';
import { type Checkpoint, type Instruction, isExternal } from '../faults/payments.js';
import { Staged } from '../faults/staged.js';
import { describeEach, serverDatabases, until, useDatabase } from '../support/index.js';

const IN_PROGRESS = '409 idempotency_key_in_progress';

describeEach(serverDatabases, 'the released version and this one on one database', (name) => {
  const fleet = new Fleet({ current: 1, released: 1 });
  const clients = new Clients(fleet, 'rolling deploy');
  // Registered first, so that the processes end before their database is dropped.
  afterAll(async () => {
    clients.abandon();
    await fleet.stop();
  });
  const database = useDatabase(name);
  beforeAll(() => fleet.start([database], { timeout: 30_000 }), 240_000);

  async function effectsOf({ key }: Instruction) {
    const { payments } = await readStored(database);
    const [rows, charges] = [payments, fleet.provider.charges].map(
      (all) => all.filter(({ instruction }) => instruction === key).length,
    );
    return { rows, charges };
  }

  describe.each([
    ['released', 'current'],
    ['current', 'released'],
  ] as const)('with an attempt on the %s process', (own, other) => {
    const stop = (instruction: Instruction, checkpoint: Checkpoint) =>
      new Staged(clients, runner, instruction).stopAt(checkpoint);
    const ask = async (instruction: Instruction) =>
      outcomeOf(await clients.send(asked, instruction));
    let runner: Instance;
    let asked: Instance;
    beforeAll(() => void ([[runner], [asked]] = [fleet[own], fleet[other]]));

    describe.each<Checkpoint>(['entered', 'written'])('whose handler has %s', (checkpoint) => {
      it.each(['default', 'serializable', 'ledger', 'external', 'external-once'])(
        'gives its key a 409, and then the replay, on the %s route',
        async (route) => {
          const instruction = clients.instruction({ route });
          const running = await stop(instruction, checkpoint);
          const meanwhile = [
            await ask(instruction),
            await clients.staff.inquire(asked, instruction),
          ];
          const original = await running.finish();

          expect(meanwhile).toEqual([IN_PROGRESS, 'in_progress']);
          expect(outcomeOf(original)).toBe('201');
          expect(await clients.send(asked, instruction)).toMatchObject({
            status: 201,
            body: original.body,
            replayed: true,
          });
          expect(await effectsOf(instruction)).toEqual({
            rows: 1,
            charges: isExternal(instruction) ? 1 : 0,
          });
        },
      );

      it.each(['ledger', 'external'])(
        'gives its business id a 409, and then a 422, on the %s route',
        async (route) => {
          const running = await stop(clients.instruction({ route }), checkpoint);
          const rival = clients.instruction({ route, order: running.instruction.order });
          const meanwhile = await ask(rival);

          expect([meanwhile, outcomeOf(await running.finish())]).toEqual([IN_PROGRESS, '201']);
          expect(await ask(rival)).toBe('422 idempotency_operation_exists');
          expect(await effectsOf(rival)).toEqual({ rows: 0, charges: 0 });
        },
      );
    });

    it('replays its refusal', async () => {
      const instruction = clients.instruction({ declined: true });
      const { body } = await clients.send(runner, instruction);

      expect(await clients.send(asked, instruction)).toMatchObject({
        status: 402,
        body,
        replayed: true,
      });
    });

    it('takes no decision about its call while that is out', async () => {
      const running = await stop(clients.instruction({ route: 'external' }), 'charged');
      const decision = await clients.staff.dismiss(asked, running.instruction);

      expect([decision, outcomeOf(await running.finish())]).toEqual(['in_progress', '201']);
    });

    it('finishes its call under the same downstream key once it is killed', async () => {
      const { instruction } = await stop(clients.instruction({ route: 'external' }), 'charged');
      await runner.restart();

      await until(async () => expect(await ask(instruction)).toBe('201'));
      expect(await effectsOf(instruction)).toEqual({ rows: 1, charges: 1 });
      await runner.ready;
    });
  });

  it('keeps every promise under traffic to both', async () => {
    // Each version's worker starts on what its own process has enqueued.
    for (const instance of fleet.instances) {
      await clients.send(instance, clients.instruction({ route: 'effects' }));
    }
    clients.start(8);
    await clients.reach(100);

    expect(await audit(fleet, clients, database)).toEqual([]);
    // The released version has no claim connection, which shows that the two builds differ.
    expect(fleet.instances.map(({ tap }) => tap.claimLink !== undefined)).toEqual([true, false]);
  }, 240_000);
});
