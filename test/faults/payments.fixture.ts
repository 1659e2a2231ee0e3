import { once } from 'node:events';
import { request } from 'node:http';
import { Body, Controller, Headers, HttpException, Param, Post } from '@nestjs/common';
import {
  EffectOutbox,
  IdempotencyService,
  Idempotent,
  LedgerError,
  OperationLedger,
} from 'nestjs-typeorm-idempotency';
import { Column, DataSource, Entity, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';
import { checkpoint, fixtureInput, serveFixture } from '../support/fixture.js';
import { held } from '../support/held.js';
import { effectHandlers, Settlement } from './effects.fixture.js';
import {
  type Behaviour,
  BRIEF_WINDOW,
  type ChargeRequest,
  type Checkpoint,
  type FixtureInput,
  type Instruction,
  isExternal,
  MAX_RUNNING,
  POOL_SIZE,
  TIMEOUT,
} from './payments.js';

const {
  skew = 0,
  synchronize = false,
  split,
  timeout = TIMEOUT,
  provider,
}: FixtureInput = fixtureInput();

const trueTime = Date.now;
Date.now = () => trueTime() + skew;
globalThis.Date = new Proxy(Date, {
  construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [Date.now()]),
});

/** No unique constraint: nothing but the module keeps a key to one row. */
@Entity('payment')
class Payment {
  @PrimaryGeneratedColumn() id!: number;
  @Column() instruction!: string;
  @Column() delivery!: string;
  @Column('bigint') time!: number;
}

@Entity('wallet')
class Wallet {
  @PrimaryColumn() id!: number;
  @Column() balance!: number;
}

type Sent = Record<string, string>;

const ledger = { id: ({ body }) => body.order };
const calling = (window: string | number) => ({
  ledger: { ...ledger, external: { authority: 'provider', window } },
});

async function charge(body: ChargeRequest): Promise<void> {
  const outgoing = request(provider!, { method: 'POST' }).end(JSON.stringify(body));
  const [response] = await once(outgoing, 'response');
  response.resume();
}

@Controller('payments')
class PaymentsController {
  constructor(
    private readonly dataSource: DataSource,
    private readonly idempotency: IdempotencyService,
    private readonly outbox: EffectOutbox,
  ) {}

  @Post('default')
  @Idempotent('default')
  default(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('brief')
  @Idempotent('brief', { window: BRIEF_WINDOW })
  brief(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('ledger')
  @Idempotent('ledger', { ledger })
  ledger(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('effects')
  @Idempotent('effects', { ledger })
  async effects(@Body() instruction: { key: string }, @Headers() headers: Sent) {
    await this.outbox.enqueue('charge', instruction.key);
    return this.pay(instruction, headers);
  }

  @Post('external')
  @Idempotent('external', calling('24h'))
  external(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('external-once')
  @Idempotent('external-once', calling(0))
  externalOnce(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('read-uncommitted')
  @Idempotent('read-uncommitted', { isolation: 'READ UNCOMMITTED' })
  readUncommitted(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('read-committed')
  @Idempotent('read-committed', { isolation: 'READ COMMITTED' })
  readCommitted(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('repeatable-read')
  @Idempotent('repeatable-read', { isolation: 'REPEATABLE READ' })
  repeatableRead(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('serializable')
  @Idempotent('serializable', { isolation: 'SERIALIZABLE' })
  serializable(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  private async pay(instruction: Instruction, headers: Sent) {
    const delivery = headers['x-delivery'];
    const write = () => this.write(instruction, delivery, JSON.parse(headers['x-behaviour']));
    await checkpoint(`entered ${delivery}`);
    if (isExternal(instruction)) {
      const key = this.idempotency.current()!.downstreamKey('charge');
      await charge({
        instruction: instruction.key,
        ...(instruction.route === 'external' && { key }),
      });
      await checkpoint(`charged ${delivery}`);
    }
    const id = await (split ? this.idempotency.outside(write) : write());
    await checkpoint(`returned ${delivery}`);
    return { id, delivery };
  }

  private async write(instruction: Instruction, delivery: string, behaviour: Behaviour) {
    const { key, amount, transfer, declined, swallows } = instruction;
    const reach = (name: Checkpoint) => checkpoint(`${name} ${delivery}`);
    const payments = this.dataSource.getRepository(Payment);
    const wallets = this.dataSource.getRepository(Wallet);

    const { id } = await payments.save({ instruction: key, delivery, time: trueTime() });
    if (behaviour.stalls) {
      const sleep = this.dataSource.options.type === 'postgres' ? 'pg_sleep' : 'SLEEP';
      await this.dataSource.query(`SELECT ${sleep}(${Number(behaviour.stalls)})`);
    }
    if (transfer) {
      const move = async (send: () => Promise<unknown>) => {
        await (swallows ? send().catch(() => undefined) : send());
      };
      await move(() => wallets.findOneBy({ id: transfer.reads }));
      await reach('read');
      await move(() => wallets.decrement({ id: transfer.from }, 'balance', amount));
      await reach('debited');
      await move(() => wallets.increment({ id: transfer.to }, 'balance', amount));
    }
    await reach('written');
    if (behaviour.fails) throw new HttpException({ code: 'handler_failed' }, 500);
    if (declined) throw new HttpException({ delivery }, 402);
    return id;
  }
}

@Controller('dismissals')
class DismissalsController {
  constructor(private readonly ledger: OperationLedger) {}

  /** The reason is the key, by which the checker finds the decision. */
  @Post(':operation/:key')
  async dismiss(@Param('operation') operation: string, @Param('key') key: string) {
    const decision = { outcome: 'dismissed', by: 'support', reason: key } as const;
    try {
      await this.ledger.resolve({ account: 'alice', operation, key, ...decision });
      return { outcome: 'dismissed' };
    } catch (error) {
      if (error instanceof LedgerError) return { outcome: error.code };
      throw error;
    }
  }
}

class ShutdownWatch {
  onModuleDestroy() {
    return checkpoint('shutting down');
  }
}

await serveFixture(
  {
    entities: [Payment, Settlement, Wallet],
    controllers: [PaymentsController, DismissalsController],
    providers: [ShutdownWatch, ...effectHandlers(provider!)],
    typeorm: { synchronize, poolSize: POOL_SIZE },
    idempotency: {
      // A process that judged by its own clock would see another's fresh record as expired.
      window: '90m',
      timeout,
      maxRunning: MAX_RUNNING,
      sweepInterval: 100,
      routes: { path: 'idempotency', guards: [] },
    },
  },
  { held: (app) => held(app.database, app.dataSource) },
);
