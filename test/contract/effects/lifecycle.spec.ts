import { Global, Inject, Injectable, Module } from '@nestjs/common';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import { ClientProxyFactory } from '@nestjs/microservices';
import { TypeOrmModule } from '@nestjs/typeorm';
import {
  EffectHandler,
  EffectOutbox,
  idempotencyEntities,
  IdempotencyModule,
  IdempotencyService,
} from 'nestjs-typeorm-idempotency';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectionOptions } from '../../support/database.js';
import {
  describeEach,
  Gate,
  serverDatabases,
  sqljsOnly,
  startApp,
  until,
  useApp,
} from '../../support/index.js';
import { capturingLogger } from '../../support/logs.js';

/** Runs the hooks of the boot once more, as `init()` of a microservice does in some versions of Nest. */
async function bootAgain(nest) {
  await nest.callInitHook();
  await nest.callBootstrapHook();
}

describeEach(serverDatabases.slice(0, 1), 'a worker and the life of its app', (database) => {
  const app = useApp({ database }, {});

  /** The client takes its time to connect, and closes in the first hook that Nest offers. */
  function mailParts(sent: number[]) {
    @Injectable()
    class MailClient {
      isOpen = false;
      async onApplicationBootstrap() {
        await sleep(300);
        this.isOpen = true;
      }
      onModuleDestroy() {
        this.isOpen = false;
      }
      async send(mail: number) {
        if (!this.isOpen) throw new Error('Not connected.');
        await sleep(20);
        if (!this.isOpen) throw new Error('Closed while sending.');
        sent.push(mail);
      }
    }
    @EffectHandler('mail', { authority: 'mail', window: 0 })
    class Mail {
      constructor(@Inject(MailClient) private readonly client: MailClient) {}
      async deliver({ payload }) {
        await this.client.send(payload);
        return { reference: String(payload) };
      }
    }
    return { MailClient, Mail };
  }

  function startHttpApp(sent: number[]) {
    const providers = Object.values(mailParts(sent));
    return startApp({ database: app.database }, { providers, typeorm: { synchronize: false } });
  }

  function startStandalone(sent: number[], isGlobal: boolean) {
    const { MailClient, Mail } = mailParts(sent);
    @Module({ providers: [MailClient], exports: [MailClient] })
    class MailModule {}
    if (isGlobal) Global()(MailModule);
    const entities = [...idempotencyEntities];
    @Module({
      imports: [
        MailModule,
        TypeOrmModule.forRoot({ ...connectionOptions(app.database), entities }),
        IdempotencyModule.forRoot(),
      ],
      providers: [Mail],
    })
    class WorkerModule {}
    return NestFactory.createApplicationContext(WorkerModule, { logger: capturingLogger });
  }

  async function startTwice(sent: number[]) {
    const worker = await startStandalone(sent, false);
    await bootAgain(worker);
    return worker;
  }

  it.each([
    ['an HTTP app', startHttpApp],
    ['a standalone worker', (sent) => startStandalone(sent, false)],
    ['a standalone worker whose client is global', (sent) => startStandalone(sent, true)],
    ['a worker whose hooks run twice', startTwice],
  ])('sends 200 mails once each, across the boot and a deploy of %s', async (key, start) => {
    const mails = Array.from({ length: 200 }, (_, index) => index);
    await app.nest
      .get(IdempotencyService)
      .run({ operation: 'mail', account: 'alice', key }, () =>
        Promise.all(mails.map((mail) => app.nest.get(EffectOutbox).enqueue('mail', mail))),
      );
    const sent: number[] = [];

    const old = await start(sent);
    await until(() => sent.length > 0).finally(() => old.close());
    const left = 200 - sent.length;
    expect(await app.count('IdempotencyEffect', { state: 'pending', tries: 0 })).toBe(left);
    expect(await app.count('IdempotencyEffect', { state: 'unknown' })).toBe(0);

    const next = await start(sent);
    await until(() => sent.length >= 200, 40_000).finally(() => next.close());
    expect(sent.sort((a, b) => a - b)).toEqual(mails);
    expect(await app.nest.get(EffectOutbox).stats()).toEqual([]);
  });
});

describeEach(sqljsOnly, 'an app whose hooks run twice', (database) => {
  it('runs one sweep at a time', async () => {
    const app = await startApp({ database }, { idempotency: { sweepInterval: 10 } });
    const hold = new Gate();
    try {
      await bootAgain(app.nest);
      // The package does not export its class.
      const sweeper = [...app.nest.get(ModulesContainer).values()]
        .flatMap(({ providers }) => [...providers.values()])
        .find(({ name }) => name === 'Sweeper')!.instance as { sweep(): Promise<void> };
      const sweep = jest.spyOn(sweeper, 'sweep').mockImplementation(() => hold.pass());
      await hold.reached;
      await sleep(200);

      expect(sweep).toHaveBeenCalledTimes(1);
    } finally {
      hold.open();
      await app.close();
    }
  });

  it('wraps the methods of other packages once', async () => {
    class TransactionHost {
      withTransaction() {}
      withoutTransaction() {}
      isTransactionActive() {}
    }
    const client = ClientProxyFactory.create({});
    const providers = [TransactionHost, { provide: 'client', useValue: client }];
    const app = await startApp({ database }, { providers });
    const wrappers = () => [
      Object.getOwnPropertyDescriptor(client, 'emit')!.value,
      Object.getOwnPropertyDescriptor(app.nest.get(TransactionHost), 'withTransaction')!.value,
    ];
    try {
      const first = wrappers();
      await bootAgain(app.nest);

      expect(wrappers().map((each, index) => each === first[index])).toEqual([true, true]);
    } finally {
      await app.close();
    }
  });
});

describeEach(sqljsOnly, 'an app with no ledger and no effect handler', (database) => {
  it('runs no background query for them, until it enqueues an effect', async () => {
    const idempotency = { dispatch: { interval: 1 }, sweepInterval: 10 };
    const app = await startApp({ database }, { idempotency });
    const queries: string[] = [];
    jest.spyOn(app.dataSource.logger, 'logQuery').mockImplementation((query) => {
      queries.push(query);
    });
    const sweeps = () => queries.filter((query) => query.includes('idempotency_record'));
    const others = () => queries.filter((query) => /idempotency_(?!record|lease)/.test(query));

    try {
      await until(() => sweeps().length > 20);
      expect(others()).toEqual([]);

      await app.nest.get(EffectOutbox).enqueue('elsewhere', null);
      queries.length = 0;
      await until(() => others().length > 0);
    } finally {
      await app.close();
    }
  });
});
