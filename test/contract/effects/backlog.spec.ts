import { databases, describeEach, useApp } from '../../support/index.js';
import { isServer } from '../../support/targets.js';
import { auditBacklog, enqueueBacklog } from './backlog.js';
import { CheckoutController } from './checkout.js';
import { bothHandlers } from './handlers.js';
import { useProvider } from './provider.js';

// The servers get a longer backlog, with three processes, in crash/effects.spec.ts.
const embedded = databases.filter((name) => !isServer(name));

describeEach(embedded, 'a backlog under seeded faults', (database) => {
  const provider = useProvider();
  const app = useApp(
    { database },
    {
      controllers: [CheckoutController],
      providers: bothHandlers(provider),
      idempotency: { dispatch: { interval: 100 } },
    },
  );

  it('charges each of 400 effects once, and never claims more than the books show', async () => {
    await enqueueBacklog(app, provider, 400);
    await auditBacklog(app, provider, 400);
  }, 150_000);
});
