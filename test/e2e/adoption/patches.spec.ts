import { hasSubscribers } from 'node:diagnostics_channel';
import { DataSource } from 'typeorm';
import { Stage } from '../../contract/transaction/stage.js';
import { databases, startApp } from '../../support/index.js';

describe('app.close()', () => {
  it('leaves nothing patched', async () => {
    const bare = await startApp({ database: databases[0] }, { idempotency: false });
    const runner = Object.getPrototypeOf(bare.dataSource.createQueryRunner());
    await bare.close();
    const patchable = () => ({
      emit: process.emit,
      createEntityManager: DataSource.prototype.createEntityManager,
      runner: [runner.query, runner.release, runner.stream],
      listens: hasSubscribers('undici:request:create'),
    });
    const before = patchable();

    const apps = [new Stage({ database: databases[0] }), new Stage({ database: databases[0] })];
    for (const app of apps) await app.start();
    await apps[0].playAndFail(({ notes }) => notes.save({ text: 'undone' }));
    await apps[0].close();
    const whileOneIsOpen = patchable();
    await apps[1].close();

    expect(whileOneIsOpen).not.toEqual(before);
    expect(patchable()).toEqual(before);
    const overridden = ['createQueryRunner', 'destroy', 'defaultReplicationModeForReads'];
    expect(overridden.filter((name) => Object.hasOwn(apps[0].dataSource, name))).toEqual([]);
  });
});
