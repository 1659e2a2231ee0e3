import { Body, Controller, NotFoundException, Post } from '@nestjs/common';
import {
  EffectHandler,
  EffectOutbox,
  EffectRefusedError,
  Idempotent,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { describeEach, sqljsOnly, startApp, until, useApp } from '../../support/index.js';

const options = { ledger: { id: ({ body }) => body.invoice, freeOnRefusal: true } };

@EffectHandler('charge', { payment: true, authority: 'payments', window: '24h' })
class Charge {
  deliver({ payload }) {
    if (payload.isDeclined) throw new EffectRefusedError('No funds');
  }
}

/** It stores entries as version 0.1.0 and jobs do: without a host. */
@Controller('anywhere')
class Anywhere {
  constructor(private readonly effects: EffectOutbox) {}

  @Post()
  @Idempotent('pay', options)
  async pay(@Body() body) {
    await this.effects.enqueue('charge', body);
  }
}

@Controller({ path: 'tenants', host: ':tenant.example.test' })
class Tenants extends Anywhere {}

describeEach(sqljsOnly, 'the tries that share a page', (database) => {
  const app = useApp({ database }, { controllers: [Anywhere, Tenants], providers: [Charge] });
  const ledger = () => app.nest.get(OperationLedger);
  const selector = (key: string) => ({ account: 'alice', operation: 'pay', key });
  const listed = async () => (await ledger().list()).operations;

  /** Gives its key, once the charge has ended. */
  async function pay(json: object, tenant?: string, intent?: string) {
    const key = randomUUID();
    const headers = {
      ...(tenant && { host: `${tenant}.example.test` }),
      ...(intent && { 'idempotency-intent': intent }),
    };
    const reply = await app.post(tenant ? '/tenants' : '/anywhere', { key, json, headers });
    expect(reply.status).toBe(201);
    await until(async () => !(await ledger().history(selector(key)))!.isUnderWay);
    return key;
  }

  it("leave out another host's, so that two tenants' payments are not one paid twice", async () => {
    const keys = [await pay({ invoice: 1 }, 'a'), await pay({ invoice: 1 }, 'b')];

    for (const key of keys)
      expect(await ledger().history(selector(key))).toMatchObject({ timesPaid: 1, requests: [{}] });
    expect((await ledger().search('1')).found).toHaveLength(2);
    expect(await listed()).toEqual([]);
  });

  it('include a declined one that has no host, so that no charge is denied', async () => {
    const declined = await pay({ invoice: 2, isDeclined: true });
    await pay({ invoice: 2 }, 'a');

    expect(await ledger().history(selector(declined))).toMatchObject({
      status: 'done',
      timesPaid: 1,
      mayBeCharged: undefined,
    });
  });

  it('include a paid one that has no host, so that a second payment is listed', async () => {
    const first = await pay({ invoice: 3 });
    const { intent } = await ledger().authorize({ ...selector(first), by: 'sam', reason: 'Asked' });
    await pay({ invoice: 3 }, 'a', intent);

    expect(await listed()).toMatchObject([{ businessId: '3', status: 'paid_twice', timesPaid: 2 }]);
  });

  it('include one that failed before the route was given a name', async () => {
    const release = (decorator: MethodDecorator, isRefused: boolean) => {
      @Controller()
      class Invoices {
        @Post('invoices')
        @decorator
        pay() {
          if (isRefused) throw new NotFoundException();
        }
      }
      return [Invoices];
    };
    const before = await startApp(
      { database },
      { controllers: release(Idempotent(options), true) },
    );
    await before.post('/invoices', { key: 'before', json: { invoice: 4 } });
    const typeorm: object = { database: before.dataSource.sqljsManager.exportDatabase() };
    await before.close();

    const controllers = release(Idempotent('pay', options), false);
    const after = await startApp({ database }, { controllers, typeorm });
    try {
      await after.post('/invoices', { key: 'after', json: { invoice: 4 } });
      for (const key of ['before', 'after']) {
        const { requests } = (await after.nest.get(OperationLedger).history(selector(key)))!;
        expect(requests.map(({ status }) => status)).toEqual(['refused', 'done']);
      }
    } finally {
      await after.close();
    }
  });
});
