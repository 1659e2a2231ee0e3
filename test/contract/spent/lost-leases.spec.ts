import { Body, Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { describeEach, Gate, startApp, until, useDatabase } from '../../support/index.js';
import { postgresOnly } from '../adoption/routes.js';
import { Note } from '../transaction/stage.js';

let gate: Gate | undefined;
let hasTriedToWrite = false;

@Controller()
class NotesController {
  constructor(private readonly dataSource: DataSource) {}

  @Post('key')
  @Idempotent('notes.key', { ambient: false })
  key(@Body('name') name: string) {
    return this.write(name);
  }

  @Post('ledger')
  @Idempotent('notes.ledger', { ambient: false, ledger: { id: ({ body }) => body.name } })
  ledger(@Body('name') name: string) {
    return this.write(name);
  }

  private async write(name: string) {
    const [own, which] = [gate, gate ? 'late' : 'rival'];
    gate = undefined;
    await own?.pass();
    const note = { text: `${name} ${which}` };
    await this.dataSource.manager.save(Note, note).finally(() => (hasTriedToWrite = true));
  }
}

describeEach(postgresOnly, 'a write whose mark is slow', (name) => {
  const database = useDatabase(name);
  const options = { entities: [Note], controllers: [NotesController] };

  /** Or has ended. By then it has tried to mark its own transaction, or has had the time to. */
  function untilWriteIsStuck() {
    const isStuck = `datname = current_database() AND state = 'idle in transaction'
      AND (query LIKE '%idempotency_mark' OR query LIKE 'INSERT%' AND now() - state_change > '1s')`;
    hasTriedToWrite = false;
    return until(
      async () => hasTriedToWrite || (await database.count('pg_stat_activity', isStuck)) > 0,
    );
  }

  it.each([
    { taken: 'key', path: '/key', rivalKey: 'k1', slowTable: 'idempotency_record' },
    { taken: 'business id', path: '/ledger', rivalKey: 'k2', slowTable: 'idempotency_entry' },
  ])(
    'does not commit after a rival has taken its $taken, and given it back',
    async ({ taken, path, rivalKey, slowTable }) => {
      const late = await startApp({ database }, options);
      const rival = await startApp({ database }, options);
      const blocker = late.dataSource.createQueryRunner();
      const [held, json] = [(gate = new Gate()), { name: taken }];
      try {
        await database.query('DELETE FROM idempotency_lease');
        const reply = late.post(path, { key: 'k1', json });
        await held.reached;
        const leases = await database.count('idempotency_lease');
        await until(async () => {
          // As if they had expired. A renewal may bring them back before the rival asks.
          await database.query('DELETE FROM idempotency_lease');
          expect((await rival.post(path, { key: rivalKey, json })).status).toBe(201);
        }).finally(() => rival.close());
        await until(async () => expect(await database.count('idempotency_lease')).toBe(leases));

        await blocker.startTransaction();
        await blocker.query(`LOCK TABLE ${slowTable}`);
        held.open();
        await untilWriteIsStuck();
        await blocker.commitTransaction();
        await reply;

        expect(await database.count('note', `text = '${taken} rival'`)).toBe(1);
        expect(await database.count('note', `text = '${taken} late'`)).toBe(0);
      } finally {
        held.open();
        await blocker.release();
        await late.close();
      }
    },
  );

  it('waits for its entry on a ledger route, since only that keeps the business id', async () => {
    const app = await startApp({ database }, options);
    const blocker = app.dataSource.createQueryRunner();
    const held = (gate = new Gate());
    try {
      const reply = app.post('/ledger', { key: 'k3', json: { name: 'slow' } });
      await held.reached;
      await blocker.startTransaction();
      await blocker.query('LOCK TABLE idempotency_entry');
      held.open();
      await untilWriteIsStuck();
      const beforeEntry = await database.count('note', `text = 'slow late'`);
      await blocker.commitTransaction();

      expect([beforeEntry, (await reply).status]).toEqual([0, 201]);
      expect(await database.count('note', `text = 'slow late'`)).toBe(1);
    } finally {
      held.open();
      await blocker.release();
      await app.close();
    }
  });
});
