import { ClassSerializerInterceptor, Controller, Module, UseInterceptors } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  ClientProxyFactory,
  EventPattern,
  MessagePattern,
  Payload,
  RpcException,
  Transport,
  type ClientProxy,
} from '@nestjs/microservices';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { Exclude, Expose } from 'class-transformer';
import { idempotencyEntities, IdempotencyModule, Idempotent } from 'nestjs-typeorm-idempotency';
import { channel } from 'node:diagnostics_channel';
import { concatMap, from, lastValueFrom, timeout, toArray } from 'rxjs';
import { Column, DataSource, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import {
  connectionOptions,
  databases,
  deferred,
  freePort,
  Gate,
  nestIsAtLeast,
  until,
  useDatabase,
} from '../../support/index.js';
import { storedText } from './stored-text.js';
import { capturingLogger, openLogs } from '../../support/logs.js';

@Entity()
class Payment {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') ref: string;
  @Exclude() secret?: string;

  @Expose()
  get serialized() {
    return true;
  }
}

const key = (message) => message.id;
/** What the next runs do after their write. */
const script: (() => unknown)[] = [];

@Controller()
@UseInterceptors(ClassSerializerInterceptor)
class PaymentsController {
  constructor(@InjectRepository(Payment) private readonly payments: Repository<Payment>) {}

  @MessagePattern('pay')
  @Idempotent('pay', { key })
  pay(@Payload() message) {
    return this.write(message);
  }

  @Idempotent('final', { key, record: () => true })
  @MessagePattern('final')
  final(@Payload() message) {
    return this.write(message);
  }

  @MessagePattern('stream')
  @Idempotent('stream', { key })
  stream(@Payload() message) {
    return from([1, 2]).pipe(concatMap(() => this.write(message)));
  }

  @MessagePattern('hasty')
  @Idempotent('hasty', { key })
  @UseInterceptors({
    intercept: (_, next) => next.handle().pipe(timeout({ first: 200, with: () => ['late'] })),
  })
  hasty(@Payload() message) {
    return this.write(message);
  }

  @MessagePattern('racing')
  @Idempotent('racing', { key })
  @UseInterceptors({
    intercept: (_, next) =>
      from(lastValueFrom(next.handle())).pipe(timeout({ first: 200, with: () => ['late'] })),
  })
  racing(@Payload() message) {
    return this.write(message);
  }

  @EventPattern('paid')
  @Idempotent('paid', { key })
  paid(@Payload() message) {
    return this.write(message);
  }

  @MessagePattern('by-header')
  @Idempotent('by-header')
  byHeader(@Payload() message) {
    return this.write(message);
  }

  @MessagePattern('plain')
  plain() {
    return 'pong';
  }

  private async write({ id }) {
    const payment = await this.payments.save(this.payments.create({ ref: id }));
    await script.shift()?.();
    return Object.assign(payment, { secret: 'hunter2' });
  }
}

describe.each(['standalone', 'hybrid', 'hybrid with inheritAppConfig'])('TCP, %s', (kind) => {
  const database = useDatabase(databases[0]);
  const logs = [];
  let app;
  let client: ClientProxy;

  beforeAll(async () => {
    @Module({
      imports: [
        TypeOrmModule.forRoot({
          ...connectionOptions(database),
          entities: [Payment, ...idempotencyEntities],
          synchronize: true,
        }),
        TypeOrmModule.forFeature([Payment]),
        IdempotencyModule.forRoot({ account: (message) => message.tenant }),
      ],
      controllers: [PaymentsController],
    })
    class AppModule {}

    const options = { host: '127.0.0.1', port: await freePort() };
    const tcp = { transport: Transport.TCP, options };
    const settings = { logger: capturingLogger, abortOnError: false };
    openLogs.add(logs);
    if (kind === 'standalone') {
      app = await NestFactory.createMicroservice(AppModule, { ...tcp, ...settings });
      await app.listen();
    } else {
      app = await NestFactory.create(AppModule, settings);
      app.connectMicroservice(tcp, { inheritAppConfig: kind !== 'hybrid' });
      await (await app.init()).startAllMicroservices();
    }
    client = ClientProxyFactory.create(tcp);
  });
  afterAll(async () => {
    await client.close();
    await app.close();
    openLogs.delete(logs);
  });

  const send = (pattern: string, message: object) =>
    lastValueFrom(client.send(pattern, { tenant: 'acme', ...message }).pipe(toArray())).catch(
      (error) => error,
    );
  const emit = (message: object) =>
    lastValueFrom(client.emit('paid', { tenant: 'acme', ...message }));
  const written = (ref: string) => app.get(DataSource).getRepository(Payment).countBy({ ref });
  const fail = () => Promise.reject(new RpcException({ reason: 'funds' }));

  function next(wanted: (event) => boolean): Promise<void> {
    const seen = deferred();
    const listener = (event) => wanted(event) && seen.resolve();
    channel('idempotency:delivery').subscribe(listener);
    return seen.promise.finally(() => channel('idempotency:delivery').unsubscribe(listener));
  }

  it('replays the serialized reply and writes once', async () => {
    const first = await send('pay', { id: 'p1' });
    expect(first).toEqual([{ id: expect.any(Number), ref: 'p1', serialized: true }]);
    expect(await send('pay', { id: 'p1' })).toEqual(first);
    expect(await written('p1')).toBe(1);
    const stored = await storedText(app.get(DataSource), { account: 'acme', key: 'p1' });
    expect(stored).toContain('serialized');
    expect(stored).not.toContain('hunter2');
  });

  it('replays each value of a stream, and sends none of one that fails', async () => {
    script.push(() => undefined, fail);
    const values = [];
    await client
      .send('stream', { tenant: 'acme', id: 's' })
      .forEach((value) => values.push(value))
      .catch(() => undefined);
    expect([values, await written('s')]).toEqual([[], 0]);

    const first = await send('stream', { id: 's' });
    expect(first).toHaveLength(2);
    expect(await send('stream', { id: 's' })).toEqual(first);
    expect(await written('s')).toBe(2);
  });

  it('records an error only where it is told to', async () => {
    script.push(fail, fail);
    expect(await send('pay', { id: 'e1' })).toEqual({ reason: 'funds' });
    for (const _ of [1, 2]) expect(await send('final', { id: 'e2' })).toEqual({ reason: 'funds' });
    await send('pay', { id: 'e1' });
    expect([await written('e1'), await written('e2')]).toEqual([1, 0]);
  });

  it('refuses a request that is running, or has changed', async () => {
    const gate = new Gate();
    script.push(() => gate.pass());
    const first = send('pay', { id: 'p2' });
    await gate.reached;
    const running = await send('pay', { id: 'p2' });
    gate.open();
    await first;
    expect(running).toMatchObject({ statusCode: 409, code: 'idempotency_key_in_progress' });
    expect((await send('pay', { id: 'p2', more: 1 })).code).toBe('idempotency_key_reused');
  });

  it.each(['hasty', 'racing'])('passes off no fallback of %s as a success', async (pattern) => {
    const gate = new Gate();
    script.push(() => gate.pass());
    expect((await send(pattern, { id: 'h' })).code).toBe('idempotency_rolled_back');
    await until(() => gate.arrivals > 0);
    gate.open();
    expect(await written('h')).toBe(0);
  });

  it('runs nothing without a key or an account, and logs that of an event', async () => {
    expect((await send('by-header', { id: 'n' })).code).toBe('idempotency_key_required');
    expect((await send('pay', { id: 'n', tenant: null })).code).toBe(
      'idempotency_account_required',
    );
    await emit({ id: 'n', tenant: null });
    await until(() => logs.some(({ text }) => /"paid" got idempotency_account_req/.test(text)));
    expect(await written('n')).toBe(0);
  });

  it.each([
    ['commits', () => undefined, 'replayed'],
    ['fails', fail, 'committed'],
  ])('has a duplicate event wait for an attempt that %s', async (id, end, outcome) => {
    const gate = new Gate();
    script.push(() => gate.pass().then(end));
    await emit({ id });
    await gate.reached;
    await Promise.all([next(({ code }) => code === 'idempotency_key_in_progress'), emit({ id })]);
    const answered = next((event) => event.outcome === outcome);
    gate.open();
    await answered;
    expect(await written(id)).toBe(1);
  });

  it('leaves the other handlers of the controller alone', async () => {
    expect(await send('plain', {})).toEqual(['pong']);
  });

  if (!nestIsAtLeast('12.6')) return;

  it("takes the key from a message's metadata", async () => {
    client.setOnDispatchHook((packet) => (packet.metadata = { 'Idempotency-Key': 'm' }));
    const first = await send('by-header', { id: 'meta' });
    expect(await send('by-header', { id: 'meta' })).toEqual(first);
    expect(await written('meta')).toBe(1);
  });
});
