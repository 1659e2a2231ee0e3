import { Database } from '../../lib/core/database/database.js';
import { describeEach, Gate, serverDatabases, useApp } from '../support/index.js';

describeEach(serverDatabases, "the module's own transaction", (name) => {
  const app = useApp({ database: name });

  it('loses its rows and its writes when its process stands still', async () => {
    await app.database.query('CREATE TABLE counter (id int PRIMARY KEY, total int)');
    await app.database.query('INSERT INTO counter VALUES (1, 0)');
    const gate = new Gate();
    const stalled = app.nest.get(Database).transaction(async (transaction) => {
      await transaction.query('UPDATE counter SET total = total + 100 WHERE id = 1');
      await gate.pass();
    });
    await gate.reached;

    await app.database.query('UPDATE counter SET total = total + 1 WHERE id = 1');
    gate.open();

    await expect(stalled).rejects.toThrow();
    expect(await app.database.count('counter', 'total = 1')).toBe(1);
    await app.expectNothingHeld();
  });
});
