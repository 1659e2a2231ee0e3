import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { databases, describeEach } from '../../support/index.js';
import { expectProblem, expectReplay, tally, usePayments } from './payments-fixture.js';

describeEach(databases, 'a burst of retries', (database) => {
  const app = usePayments({ database });
  const pay = (key: string, call = {}) => app.post('/pay', { key, ...call });

  it('gives each delivery its own answer, though their reads travel together', async () => {
    const keys = Array.from({ length: 20 }, (_, index) => `k${index}`);
    const firsts = await Promise.all(keys.map((key) => pay(key)));
    await pay('expired');
    await expireKey(app.nest, { account: 'alice', operation: 'pay', key: 'expired' });
    expectReplay(await pay('k0'), firsts[0]);

    const [reused, expired, fresh, foreign, ...retries] = await Promise.all([
      pay('k1', { json: { amount: 2 } }),
      pay('expired'),
      pay('fresh'),
      pay('k2', { account: 'bob' }),
      ...keys.map((key) => pay(key)),
    ]);

    retries.forEach((retry, index) => expectReplay(retry, firsts[index]));
    expectProblem(reused, 422, 'idempotency_key_reused');
    for (const reply of [expired, fresh, foreign]) {
      expect([reply.status, reply.replayed]).toEqual([201, false]);
    }
    expect(await tally(app)).toEqual({ runs: 24, payments: 24, records: 23 });
    await app.expectNothingHeld();
  });
});
