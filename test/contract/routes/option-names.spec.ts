import { Controller, Post } from '@nestjs/common';
import { EffectHandler, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { startApp, useApp } from '../../support/index.js';

function appWith({ module = {}, route = {}, controller = {}, effect = {} }) {
  @Controller()
  @Idempotent(controller)
  class Orders {
    @Post()
    @Idempotent('orders', route)
    create() {}
  }
  @EffectHandler('charge', { authority: 'bank', window: 0, ...effect })
  class Charge {
    deliver() {}
  }
  return { idempotency: module, controllers: [Orders], providers: [Charge] };
}

describe('an unknown option', () => {
  const app = useApp(
    { database: 'sqljs' },
    appWith({
      module: { dispach: false, dispatch: { concurency: 1 } },
      controller: { require: true },
      route: { legder: true, ledger: { extrenal: {} } },
      effect: { absentAftr: '1h', backoff: { maximum: '1h' } },
    }),
  );

  it('gets one warning, which names the nearest real one', async () => {
    const job = { account: 'alice', operation: 'job', key: 1, inptu: 1, input: { any: 'name' } };
    const run = () => app.nest.get(IdempotencyService).run(job, () => 'done');
    await run();
    await run();
    const warnings = app.logs
      .filter(({ level }) => level === 'warn')
      .map(({ text }) => /^"(.+?)" of (.+) is not an option.*"(.+)"\?/.exec(text)?.slice(1));

    expect(warnings).toEqual([
      ['dispach', 'IdempotencyModule', 'dispatch'],
      ['dispatch.concurency', 'IdempotencyModule', 'dispatch.concurrency'],
      ['require', 'Orders', 'required'],
      ['legder', 'Orders.create', 'ledger'],
      ['ledger.extrenal', 'Orders.create', 'ledger.external'],
      ['absentAftr', '@EffectHandler Charge', 'absentAfter'],
      ['backoff.maximum', '@EffectHandler Charge', 'backoff.max'],
      ['inptu', 'run("job")', 'input'],
    ]);
  });
});

describe('a wrong type', () => {
  it.each([
    [{ route: { ledger: 'false' } }, /"ledger" of Orders.create is 'false'/],
    [{ route: { ledger: [] } }, /"ledger" of Orders.create is of type array/],
    [{ route: { ledger: { external: '' } } }, /"ledger.external" of Orders.create.*authority/],
    [{ route: { isolation: '' } }, /"isolation" of Orders.create is ''/],
    [{ route: '24h' }, /options argument of Orders.create is of type string/],
    [{ module: { ledger: 0 } }, /"ledger" of IdempotencyModule is 0/],
    [{ module: { dispatch: 'false' } }, /"dispatch" of IdempotencyModule is of type string/],
    [{ module: { everyRoute: 'false' } }, /"everyRoute" of IdempotencyModule is 'false'/],
    [{ module: { docsUrl: true } }, /"docsUrl" of IdempotencyModule is true/],
    [{ module: { dataSource: {} } }, /"dataSource" of IdempotencyModule is not a data source/],
    [{ module: { encryption: 'hunter2' } }, /^(?!.*hunter2)"encryption/],
    [{ module: { fingerprintSecret: 'hunter2' } }, /^(?!.*hunter2)"fingerprintSecret".*32 bytes/],
    [{ effect: { backoff: '5s' } }, /"backoff" of @EffectHandler Charge.*initial, max/],
  ])('stops the boot: %j', (options, message) =>
    expect(
      startApp({ database: 'sqljs' }, appWith(options)).then((app) => app.close()),
    ).rejects.toThrow(message),
  );
});
