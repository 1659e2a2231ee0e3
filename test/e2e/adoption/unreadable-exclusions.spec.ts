import { vi } from 'vitest';
import { Exclude, instanceToPlain } from 'class-transformer';
import { IdempotencyRecord, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { databases, useApp } from '../../support/index.js';

const STORAGE = 'class-transformer/cjs/storage.js';

vi.doMock(STORAGE, () => {
  throw new Error('This version has no such file.');
});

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
    vi.resetModules();
    vi.doMock(STORAGE, () => ({
      defaultMetadataStorage: {
        getExcludedProperties: () => [],
        getStrategy: () => 'none',
        findExposeMetadata: () => undefined,
      },
    }));
    const { loadExclusions, visibleEntries } =
      await import('../../../lib/transports/class-transformer/excluded-properties.js');
    await loadExclusions();

    expect(() => visibleEntries(new Person())).toThrow(/metadata cannot be read/);
  });
});
