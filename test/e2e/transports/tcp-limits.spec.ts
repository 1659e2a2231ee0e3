import { Controller } from '@nestjs/common';
import {
  ClientProxyFactory,
  EventPattern,
  MessagePattern,
  Payload,
  Transport,
  type ClientProxy,
} from '@nestjs/microservices';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { concatMap, lastValueFrom, of, toArray } from 'rxjs';
import {
  describeEach,
  freePort,
  Gate,
  serverDatabases,
  until,
  useApp,
} from '../../support/index.js';
import { Payment, Payments } from './payments.js';

const key = (message) => message.id;

@Controller()
class PaymentsController {
  constructor(private readonly payments: Payments) {}

  @EventPattern('paid')
  @Idempotent('paid', { key })
  paid(@Payload() { ref }) {
    return this.payments.make(ref);
  }

  @MessagePattern('pay')
  @Idempotent('pay', { key })
  pay(@Payload() { ref }) {
    return this.payments.make(ref);
  }

  @MessagePattern('parts')
  @Idempotent('parts', { key, maxResponseBytes: 30 })
  parts(@Payload() { ref }) {
    return of(1, 2).pipe(concatMap(() => this.payments.make(ref)));
  }
}

describeEach(serverDatabases.slice(0, 1), 'TCP at the limits', (database) => {
  let client: ClientProxy;
  let connect: () => ClientProxy;
  const app = useApp(
    { database },
    {
      entities: [Payment],
      controllers: [PaymentsController],
      providers: [Payments],
      idempotency: { account: () => 'shop', connectionTimeout: 500 },
      async configure(nest) {
        // Nest 12 would otherwise read only 1,000 messages of a socket at a time.
        const options = { host: '127.0.0.1', port: await freePort(), maxConcurrentMessages: 0 };
        await nest.connectMicroservice({ transport: Transport.TCP, options }).listen();
        connect = () => ClientProxyFactory.create({ transport: Transport.TCP, options });
        client = connect();
      },
    },
  );
  afterAll(() => client.close());
  const send = (pattern: string, id: string) =>
    lastValueFrom(client.send(pattern, { id, ref: id }).pipe(toArray())).catch(({ code }) => code);

  it('handles each of 2,000 events that come at once, while a request is refused as busy', async () => {
    const gate = new Gate();
    const { script } = app.nest.get(Payments);
    script.push(...Array(2000).fill(() => gate.pass()));
    for (let id = 0; id < 2000; id++) client.emit('paid', { id, ref: 'burst' });
    await gate.reached;
    const request = await send('pay', 'request');
    gate.open();

    expect(request).toBe('idempotency_busy');
    await until(async () => expect(await app.count(Payment, { ref: 'burst' })).toBe(2000), 100_000);
    await app.expectNothingHeld();
  }, 120_000);

  it('commits and sends values above maxResponseBytes, which a retry does not get', async () => {
    expect(await send('parts', 'large')).toMatchObject([{ ref: 'large' }, { ref: 'large' }]);
    expect(await send('parts', 'large')).toBe('idempotency_response_erased');
    expect(await app.count(Payment, { ref: 'large' })).toBe(2);
  });

  it('finishes the handler of a sender that has gone', async () => {
    const gate = new Gate();
    app.nest.get(Payments).script.push(() => gate.pass());
    // In early Nest 10, a client that has closed fails what it sends next.
    const sender = connect();
    const subscription = sender.send('parts', { id: 'gone', ref: 'gone' }).subscribe();
    await gate.reached;
    subscription.unsubscribe();
    await sender.close();
    expect(await send('parts', 'gone')).toBe('idempotency_key_in_progress');
    gate.open();

    await until(async () => expect(await app.count(Payment, { ref: 'gone' })).toBe(2));
  });
});
