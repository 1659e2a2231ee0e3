// A process of its own: typeorm-transactional patches TypeORM's prototypes.
import { ClsPluginTransactional, TransactionHost } from '@nestjs-cls/transactional';
import * as cls from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { Body, Controller, HttpException, Inject, Post } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { ClsModule } from 'nestjs-cls';
import { IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { DataSource, type Repository } from 'typeorm';
import * as transactional from 'typeorm-transactional';
import { Note } from '../../contract/transaction/stage.js';
import { checkpoint, fixtureInput, serveFixture } from '../../support/index.js';

/** A transactional call: it writes `name`, makes the `calls` inside it, and may then fail. */
export interface Call {
  name: string;
  propagation?: 'REQUIRED' | 'REQUIRES_NEW' | 'NESTED' | 'SUPPORTS' | 'NOT_SUPPORTED';
  calls?: Call[];
  /** With 402, which no caller catches. */
  declines?: boolean;
  fails?: boolean;
  outside?: boolean;
}

const { storageDriver, poolSize } = fixtureInput();
const events: string[] = [];

@Controller()
class CallsController {
  constructor(
    @InjectRepository(Note) private readonly notes: Repository<Note>,
    @Inject(IdempotencyService) private readonly idempotency: IdempotencyService,
  ) {}

  @Post('attempt')
  @Idempotent('calls.make')
  async attempt(@Body() body) {
    await this.plain(body);
    await checkpoint('returning');
    if (body.fails) throw new Error('Failed on purpose.');
  }

  @Post('not-ambient')
  @Idempotent('calls.make-apart', { ambient: false })
  notAmbient(@Body() body) {
    return this.run(body);
  }

  @Post('plain')
  async run(@Body() body) {
    await this.plain(body);
    if (body.fails) throw new Error('Failed on purpose.');
  }

  private async plain({ calls = [] }: { calls?: Call[] }) {
    for (const call of calls) {
      const make = () => (storageDriver ? this.withTransactional(call) : this.withCls(call));
      await (call.outside ? this.idempotency.outside(make) : make()).catch((error) => {
        if (error.message.includes('second connection')) return void events.push(error.message);
        if (error.message !== 'No.') throw error;
      });
    }
  }

  private withTransactional(call: Call) {
    return transactional.runInTransaction(
      async () => {
        transactional.runOnTransactionCommit(() => events.push(`${call.name} commit`));
        transactional.runOnTransactionRollback(() => events.push(`${call.name} rollback`));
        transactional.runOnTransactionComplete((error) =>
          events.push(`${call.name} complete${error ? ' with error' : ''}`),
        );
        await this.work(call, this.notes);
      },
      { propagation: transactional.Propagation[call.propagation ?? 'REQUIRED'] },
    );
  }

  private withCls(call: Call) {
    const host = TransactionHost.getInstance();
    const { Required, RequiresNew, Nested, Supports, NotSupported } = cls.Propagation;
    const propagation = {
      REQUIRED: Required,
      REQUIRES_NEW: RequiresNew,
      NESTED: Nested,
      SUPPORTS: Supports,
      NOT_SUPPORTED: NotSupported,
    }[call.propagation ?? 'REQUIRED'];
    return host.withTransaction(propagation, async () => {
      this.idempotency.afterCommit(() => events.push(`${call.name} commit`));
      await this.work(call, host.tx.getRepository(Note));
    });
  }

  private async work(call: Call, notes: Repository<Note>) {
    await notes.save({ text: call.name });
    await this.plain(call);
    if (call.declines) throw new HttpException('Declined.', 402);
    if (call.fails) throw new Error('No.');
  }
}

if (storageDriver) transactional.initializeTransactionalContext({ storageDriver });
const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
const register = (dataSource: DataSource) => transactional.addTransactionalDataSource(dataSource);

await serveFixture(
  {
    entities: [Note],
    typeorm: poolSize && { poolSize },
    controllers: [CallsController],
    imports: storageDriver
      ? []
      : [ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ adapter })] })],
    // The data source is registered before IdempotencyModule is made, or after.
    providers:
      storageDriver === 'CLS_HOOKED'
        ? [{ provide: 'registered', inject: [DataSource], useFactory: register }]
        : [],
    configure: (app) => storageDriver === 'AUTO' && register(app.get(DataSource)),
  },
  {
    events: () => events,
    texts: async ({ dataSource }) =>
      (await dataSource.manager.find(Note)).map(({ text }) => text).sort(),
    reset: async (app) => {
      await app.expectNothingHeld();
      await app.dataSource.query('DELETE FROM note');
      events.length = 0;
    },
  },
);
