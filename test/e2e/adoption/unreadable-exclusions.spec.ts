import { Exclude, instanceToPlain } from 'class-transformer';
import { IdempotencyRecord, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { register } from 'node:module';
import { databases, useApp } from '../../support/index.js';

register('./unreadable-storage.js', import.meta.url);

class Person {
  name = 'Ada';
  @Exclude() password = 'hidden';
}

describe("where class-transformer's storage cannot be loaded", () => {
  const app = useApp({ database: databases[0] });
  const run = (key: string, work: () => unknown) =>
    app.nest.get(IdempotencyService).run({ account: 'alice', operation: 'hire', key }, work);
  const records = () => app.dataSource.getRepository(IdempotencyRecord).count();

  it('refuses to record an instance of a class, and leaves the key free for plain data', async () => {
    await expect(run('k', () => ({ staff: [new Person()] }))).rejects.toThrow(
      /contains a Person, but class-transformer's metadata cannot be read/,
    );
    expect(await records()).toBe(0);

    expect(await run('k', () => instanceToPlain(new Person()))).toEqual({ name: 'Ada' });
    expect(await records()).toBe(1);
  });
});

describe('where the decorators write to another storage, as in a bundle', () => {
  it('refuses to read an instance of a class', async () => {
    const reader = import.meta
      .resolve('../../../lib/core/transports/class-transformer/excluded-properties.js');
    const { loadExclusions, visibleKeys } = await import(`${reader}?bundled`);
    await loadExclusions();

    expect(() => visibleKeys(new Person())).toThrow(/metadata cannot be read/);
  });
});
