import {
  Body,
  Controller,
  ForbiddenException,
  HttpException,
  Param,
  ParseIntPipe,
  Post,
  Put,
  UseGuards,
} from '@nestjs/common';
import { getRepositoryToken } from '@nestjs/typeorm';
import { IdempotencyRecord, Idempotent } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import {
  Gate,
  startApp,
  useApp,
  type AppOptions,
  type AppTarget,
  type Call,
  type Reply,
  type TestApp,
} from '../../support/index.js';

@Entity('payment')
export class Payment {
  @PrimaryGeneratedColumn()
  id!: number;

  @Column('int')
  amount!: number;
}

type Step = (payment: Payment) => unknown;

/** Writes a payment and then does as the test says. A step's result, if any, is the answer. */
export class PaymentsFixture {
  runs = 0;
  always?: Step;
  readonly steps: Step[] = [];

  constructor(readonly payments: Repository<Payment>) {}

  /** For the next run only. */
  once(step: Step): void {
    this.steps.push(step);
  }

  async pay(): Promise<unknown> {
    this.runs++;
    const step = this.steps.shift() ?? this.always;
    const payment = await this.payments.save({ amount: 5 });
    return (await step?.(payment)) ?? payment;
  }
}

const notBanned = {
  canActivate(context) {
    if (context.switchToHttp().getRequest().headers['x-banned']) throw new ForbiddenException();
    return true;
  },
};

@Controller()
@UseGuards(notBanned)
export class PaymentsController {
  constructor(private readonly fixture: PaymentsFixture) {}

  @Post('pay')
  @Idempotent('pay')
  pay(@Body() body) {
    if (body?.scratch) delete body.scratch;
    return this.fixture.pay();
  }

  @Post('tabs/:tab')
  @Idempotent('tabs.pay')
  payTab(@Param('tab', ParseIntPipe) _tab: number) {
    return this.fixture.pay();
  }

  @Put('tabs/:tab')
  @Idempotent('tabs.pay')
  settleTab() {
    return this.fixture.pay();
  }

  @Post('required')
  @Idempotent('required', { required: true, window: '2h' })
  required() {
    return this.fixture.pay();
  }

  @Post('selected/:tab')
  @Idempotent('selected', { fingerprint: ({ body, query }) => [body.amount, query.currency] })
  selected() {
    return this.fixture.pay();
  }

  @Post('promised')
  @Idempotent('promised', { fingerprint: ({ body }) => Promise.resolve(body) })
  promised() {
    return this.fixture.pay();
  }

  @Post('stripe')
  @Idempotent('stripe', { record: (status) => status !== 404 })
  stripe() {
    return this.fixture.pay();
  }

  @Post('audited')
  @Idempotent('audited', { keepWrites: (status) => status !== 400 })
  audited() {
    return this.fixture.pay();
  }

  @Post('brief')
  @Idempotent('brief', { timeout: 600 })
  brief() {
    return this.fixture.pay();
  }

  @Post('small')
  @Idempotent('small', { maxResponseBytes: 100 })
  small() {
    return this.fixture.pay();
  }

  @Post('plain')
  plain() {
    return this.fixture.pay();
  }
}

export const paymentsOptions = (options: AppOptions = {}): AppOptions => ({
  ...options,
  entities: [Payment, ...(options.entities ?? [])],
  controllers: [PaymentsController, ...(options.controllers ?? [])],
  providers: [
    {
      provide: PaymentsFixture,
      inject: [getRepositoryToken(Payment, options.typeorm?.name)],
      useFactory: (payments) => new PaymentsFixture(payments),
    },
    ...(options.providers ?? []),
  ],
});

export const fixtureOf = (app: TestApp): PaymentsFixture => app.nest.get(PaymentsFixture);

export function startPayments(target: AppTarget, options?: AppOptions): Promise<TestApp> {
  return startApp(target, paymentsOptions(options));
}

/** One app for the block, with empty tables at the start of each test. */
export function usePayments(target: AppTarget, options?: AppOptions): TestApp {
  const app = useApp(target, paymentsOptions(options));
  beforeEach(async () => {
    Object.assign(fixtureOf(app), { runs: 0, always: undefined, steps: [] });
    for (const entity of [Payment, IdempotencyRecord]) {
      await app.dataSource.createQueryBuilder().delete().from(entity).execute();
    }
  });
  return app;
}

export const refuse = (status: number) => (): never => {
  throw new HttpException(`Refused at ${process.hrtime.bigint()}`, status);
};

/** Sends a request and stops its handler after the write. `finish` lets it go on to `last`. */
export async function begin(app: TestApp, path: string, call: Call, last?: Step) {
  const gate = new Gate();
  fixtureOf(app).once((payment) => gate.pass().then(() => last?.(payment)));
  const reply = app.post(path, call);
  await gate.reached;
  return { reply, finish: () => (gate.open(), reply) };
}

export function changeRecords(app: TestApp, values: object): Promise<unknown> {
  return app.dataSource.createQueryBuilder().update(IdempotencyRecord).set(values).execute();
}

export async function tally(app: TestApp) {
  const [payments, records] = [await app.count(Payment), await app.count(IdempotencyRecord)];
  return { runs: fixtureOf(app).runs, payments, records };
}

export function expectProblem(reply: Reply, status: number, code: string): void {
  expect({ sent: reply.status, ...reply.json }).toEqual({
    sent: status,
    type: `urn:idempotency:${code}`,
    title: expect.any(String),
    status,
    detail: expect.any(String),
    code,
  });
  expect(reply.headers['content-type']).toMatch(/^application\/problem\+json/);
}

export function expectReplay(retry: Reply, first: Reply): void {
  expect([first.replayed, retry.replayed, retry.status]).toEqual([false, true, first.status]);
  expect(retry.bytes.equals(first.bytes)).toBe(true);
  expect(retry.headers['content-type']).toBe(first.headers['content-type']);
}
