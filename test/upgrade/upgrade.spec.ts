import { sweep } from 'nestjs-typeorm-idempotency/testing';
import { type AppOptions, databases, describeEach, sqljsOnly } from '../support/index.js';
import { describeConsole } from './console.js';
import { editionsOn, readDump, restore } from './dumps.js';
import { describeEffects } from './effects.js';
import { describeLedger } from './ledger.js';
import { describeRetries } from './retries.js';
import { SECRET, Shop } from './shop/shop.js';
import { useUpgradedShop } from './upgraded-shop.js';

// The blocks of a database share one app and run in order: first those that only read.
describeEach(databases, 'an upgrade', (name) => {
  for (const edition of editionsOn(name)) {
    describe(`from format ${edition.format}, ${edition.setup}`, () => {
      const upgraded = useUpgradedShop(name, edition, { idempotency: { dispatch: false } });
      const { shop } = upgraded;
      // Nothing that is still needed may be taken for expired.
      beforeAll(() => sweep(shop.app.nest));

      it('gives the schema of the entities', async () => {
        const { upQueries } = await shop.app.dataSource.driver.createSchemaBuilder().log();
        expect(upQueries).toEqual([]);
      });

      describeConsole(upgraded);
      describeRetries(upgraded);
      describeLedger(upgraded);
    });

    describe(`from format ${edition.format}, ${edition.setup}, with a worker`, () => {
      describeEffects(useUpgradedShop(name, edition));
    });
  }
});

describeEach(sqljsOnly, 'an upgrade that changes more', (name) => {
  const newer = 'a newer secret, which now does the writing';

  describe.each([
    ['a new encryption key', 1, 'encrypted', { encryption: { keys: [newer, SECRET] } }],
    ['a new encryption key', 2, 'encrypted', { encryption: { keys: [newer, SECRET] } }],
    ['encryption turned on', 1, 'clear', { encryption: { keys: [newer] } }],
    ['encryption turned on', 2, 'clear', { encryption: { keys: [newer] } }],
    ['a fingerprint secret', 2, 'clear', { fingerprintSecret: newer }],
  ] as const)('with %s, from format %i', (_, format, setup, idempotency) => {
    describeRetries(useUpgradedShop(name, { format, setup }, { idempotency } as AppOptions));
  });

  it('stops the boot if the migrations were forgotten, and names them', async () => {
    const edition = { format: 1, setup: 'clear' } as const;
    const database = { name, url: '' };
    const stored = await restore(database, readDump(name, edition));
    const options = { typeorm: { ...stored, migrationsRun: false } } as AppOptions;

    await expect(new Shop(edition).open(database, options)).rejects.toThrow(
      /idempotencyMigrations/,
    );
  });
});
