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
import { messageHandlers } from './messages.fixture.js';
import { noteBegun } from './journal.js';
import {
  type Behaviour,
  BRIEF_WINDOW,
  type ChargeRequest,
  type Checkpoint,
  type FixtureInput,
  type Instruction,
  hasNoTransaction,
  isExternal,
  MAX_RUNNING,
  POOL_SIZE,
  TIMEOUT,
  updateOf,
} from './payments.js';

const {
  skew = 0,
  synchronize = false,
  split,
  timeout = TIMEOUT,
  provider,
  journal,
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

/** Its row stays locked until the commit, so its counts are the order of the commits. */
@Entity('feed')
class Feed {
  @PrimaryColumn() id!: number;
  @Column() updates!: number;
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

  @Post('every-route')
  everyRoute(@Body() instruction: object, @Headers() headers: Sent) {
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

  @Post('updates')
  @Idempotent('updates')
  async updates(@Body() instruction: { sequence: number }, @Headers() headers: Sent) {
    const { sequence: id } = instruction;
    const feeds = this.dataSource.getRepository(Feed);
    await feeds.increment({ id }, 'updates', 1);
    const { updates } = await feeds.findOneByOrFail({ id });
    await this.outbox.enqueue('update', updateOf(id, updates), { sequence: `feed-${id}` });
    return this.pay(instruction, headers);
  }

  @Post('mails')
  @Idempotent('mails')
  async mails(@Body() instruction: { key: string; mails: number }, @Headers() headers: Sent) {
    for (let n = 0; n < instruction.mails; n++) {
      await this.outbox.enqueue('mail', `${instruction.key}-mail-${n}`);
    }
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

  @Post('hasty')
  @Idempotent('hasty', { timeout: '1s' })
  hasty(@Body() instruction: object, @Headers() headers: Sent) {
    return this.pay(instruction, headers);
  }

  @Post('external-hasty')
  @Idempotent('external-hasty', { ...calling('24h'), timeout: '1s' })
  externalHasty(@Body() instruction: object, @Headers() headers: Sent) {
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
        ...(instruction.route !== 'external-once' && { key }),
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

    if (hasNoTransaction(instruction)) noteBegun(journal!, key);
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
    if (instruction.calls) {
      noteBegun(journal!, key);
      await charge({ instruction: key });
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
    entities: [Feed, Payment, Settlement, Wallet],
    controllers: [PaymentsController, DismissalsController],
    providers: [ShutdownWatch, ...effectHandlers(provider!), ...messageHandlers(provider!)],
    typeorm: { synchronize, poolSize: POOL_SIZE },
    idempotency: {
      // A process that judged by its own clock would see another's fresh record as expired.
      window: '90m',
      everyRoute: true,
      timeout,
      maxRunning: MAX_RUNNING,
      sweepInterval: 500,
      routes: { path: 'idempotency', guards: [] },
    },
  },
  { held: (app) => held(app.database, app.dataSource) },
);
