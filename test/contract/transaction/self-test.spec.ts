import { IdempotencyModule } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { startApp } from '../../support/index.js';

describe('a data source whose work does not join', () => {
  const ownRunner = (source: DataSource) => source.driver.createQueryRunner('master');

  it.each<[string, (source: DataSource) => object]>([
    ['query()', (source) => ({ query: (text) => ownRunner(source).query(text) })],
    ['transaction()', (source) => ({ transaction: (work) => work(ownRunner(source).manager) })],
  ])('stops the boot, and names %s and the version of TypeORM', async (way, replace) => {
    const dataSource = await new DataSource({ type: 'sqljs' }).initialize();
    Object.assign(dataSource, replace(dataSource));
    const imports = [IdempotencyModule.forRoot({ dataSource })];
    const error = await startApp({ database: 'sqljs' }, { idempotency: false, imports }).catch(
      (error) => error,
    );
    await dataSource.destroy();

    expect(error.message).toContain(`through ${way} does not join`);
    expect(error.message).toMatch(/typeorm \d+\.\d+\.\d+ /);
  });
});
