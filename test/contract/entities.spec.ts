import { idempotencyEntities, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { databases, startApp } from '../support/index.js';

function appEntity(name: string, table?: string) {
  class Own {
    @PrimaryGeneratedColumn() id: number;
    @Column('varchar') note: string;
  }
  Object.defineProperty(Own, 'name', { value: name });
  Entity(table)(Own);
  return Own;
}

describe("an app's own entity with the name of one of the module's", () => {
  it('is left alone, and the module uses its own', async () => {
    const entities = idempotencyEntities.map(({ name }, index) => appEntity(name, `own_${index}`));
    const app = await startApp({ database: databases[0] }, { entities });
    try {
      const job = { account: 'alice', operation: 'note', key: 'k', ledger: true };
      const save = () => app.dataSource.getRepository(entities[0]).save({ note: 'mine' });
      const run = () => app.nest.get(IdempotencyService).run(job, save);

      expect([await run(), await run()]).toEqual(Array(2).fill({ id: 1, note: 'mine' }));
      expect(await app.count(entities[0])).toBe(1);
      expect(await app.count(idempotencyEntities[0])).toBe(1);
    } finally {
      await app.close();
    }
  });

  it("stops the boot if it also has the module's table", async () => {
    const options = { entities: [appEntity('IdempotencyRecord')], typeorm: { synchronize: false } };

    await expect(startApp({ database: databases[0] }, options)).rejects.toThrow(
      'Your entity IdempotencyRecord uses the table "idempotency_record"',
    );
  });
});
