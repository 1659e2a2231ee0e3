import { Controller, Post } from '@nestjs/common';
import { idempotencyMigrations, Idempotent } from 'nestjs-typeorm-idempotency';
import { databases, describeEach, startApp, useDatabase } from '../../support/index.js';

@Controller()
class PlainController {
  @Post('orders')
  @Idempotent('orders.create')
  create() {}
}

@Controller()
class LedgerController {
  @Post('payments')
  @Idempotent('payments.create', { ledger: true })
  create() {}
}

const NAMES = idempotencyMigrations.map((migration) => new migration().name.replace(/\d+$/, ''));

describeEach(databases, 'the boot', (name) => {
  async function migrationsNamed(database, controller, migrations): Promise<string[]> {
    const typeorm = { synchronize: false, migrationsRun: true, migrations };
    try {
      const app = await startApp({ database }, { controllers: [controller], typeorm });
      await app.close();
      return [];
    } catch (error) {
      expect(error.message).toContain('idempotencyMigrations');
      return NAMES.filter((each) => error.message.includes(each));
    }
  }

  describe('during an upgrade', () => {
    const database = useDatabase(name);

    it('names every migration that has yet to run, and no other', async () => {
      for (let count = 0; count <= NAMES.length; count++) {
        const migrations = idempotencyMigrations.slice(0, count);

        expect(await migrationsNamed(database, LedgerController, migrations)).toEqual(
          NAMES.slice(count),
        );
      }
    });
  });

  it('names the migrations of a table and a column that were dropped', async () => {
    class Damage1900000000000 {
      async up(runner) {
        await runner.dropTable('idempotency_lease');
        await runner.dropColumn('idempotency_record', 'fingerprint');
      }
      down() {}
    }
    const migrations = [...idempotencyMigrations, Damage1900000000000];

    expect(await migrationsNamed(name, PlainController, migrations)).toEqual([
      'CreateIdempotencyRecords',
      'CreateIdempotencyLeases',
    ]);
  });
});
