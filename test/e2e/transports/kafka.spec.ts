import { BadRequestException, Catch, Controller, UseFilters } from '@nestjs/common';
import { EventPattern, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { throwError } from 'rxjs';
import { Daemon, databases, describeWith, until, useApp } from '../../support/index.js';
import { Payment, Payments } from './payments.js';

const TOPICS = ['paid', 'final', 'asked', 'nested'];

const validate = {
  transform(event) {
    if (event.invalid) throw new BadRequestException();
    return event;
  },
};

const filtered = [];

@Catch(BadRequestException)
class WatchingFilter {
  catch(error, host) {
    filtered.push(host.switchToRpc().getData().ref);
    return throwError(() => error);
  }
}

@Controller()
@UseFilters(WatchingFilter)
class PaymentsController {
  constructor(private readonly payments: Payments) {}

  @EventPattern('paid')
  @Idempotent('paid')
  paid(@Payload(validate) { ref }) {
    return this.payments.make(ref);
  }

  @EventPattern('final')
  @Idempotent('final', { record: () => true })
  final(@Payload() { ref }) {
    return this.payments.make(ref);
  }

  @EventPattern('nested')
  @Idempotent('nested', { key: (event) => event.order.id })
  nested(@Payload() { ref }) {
    return this.payments.make(ref);
  }

  @MessagePattern('asked')
  @Idempotent('asked')
  asked(@Payload() { ref }) {
    return this.payments.make(ref);
  }
}

describeWith(['kcat'], 'Kafka', (kcat) => {
  let broker: Daemon;
  let brokers: string[];
  let producer;
  const address = () => /127\.0\.0\.1:\d+/.exec(broker.output)![0];

  beforeAll(async () => {
    broker = new Daemon();
    // librdkafka's mock cluster lives as long as the client that asked for it. It ignores `-b`.
    await broker.start({
      program: kcat,
      args: ['-C', '-b', '127.0.0.1:1', '-X', 'test.mock.num.brokers=1', '-t', 'idle'],
      ready: () => Promise.resolve().then(address),
    });
    brokers = [address()];
    producer = new Kafka({ brokers, logLevel: logLevel.NOTHING }).producer({
      createPartitioner: Partitioners.DefaultPartitioner,
    });
    await producer.connect();
  });

  describe('a consumer', () => {
    const app = useApp(
      { database: databases[0] },
      {
        entities: [Payment],
        controllers: [PaymentsController],
        providers: [Payments],
        idempotency: { account: () => 'shop' },
        async configure(nest) {
          const options = {
            client: { brokers },
            consumer: { groupId: 'shop', maxWaitTimeInMs: 100 },
            subscribe: { fromBeginning: true },
          };
          const first = { ref: 'first', order: { id: 0 } };
          for (const topic of TOPICS) await send(topic, [topic, first]);
          await nest.connectMicroservice({ transport: Transport.KAFKA, options }).listen();
        },
      },
    );
    beforeAll(() => until(async () => (await app.count(Payment)) === TOPICS.length, 60_000));

    function send(topic: string, ...events: [key: string | string[] | undefined, event: object][]) {
      const messages = events.map(([key, event]) => ({
        partition: 0,
        value: JSON.stringify(event),
        headers: key ? { 'Idempotency-Key': key } : {},
      }));
      return producer.send({ topic, messages });
    }
    async function writtenUntil(last: string, ...refs: string[]) {
      await until(async () => (await app.count(Payment, { ref: last })) === 1);
      return Promise.all(refs.map((ref) => app.count(Payment, { ref })));
    }
    const passed = (reason: string) =>
      app.logs.filter(({ text }) => text.includes(`was passed, since it got ${reason}`));

    it.each([
      ['has no key', 'paid', 'a', undefined, 'idempotency_key_required'],
      ['reuses a key', 'paid', 'b', 'b1', 'idempotency_key_reused'],
      ['has two keys', 'paid', 'g', ['x', 'y'], 'invalid_idempotency_key'],
      ['has a bad key, at a @MessagePattern', 'asked', 'c', 'a b', 'invalid_idempotency_key'],
    ])('logs and passes an event that %s', async (_, topic, id, key, code) => {
      app.logs.length = 0;
      const event = (n: number) => ({ ref: `${id}${n}` });
      const [{ baseOffset }] = await send(
        topic,
        [`${id}1`, event(1)],
        [key, event(2)],
        [`${id}3`, event(3)],
        [`${id}4`, event(4)],
      );

      expect(await writtenUntil(`${id}4`, `${id}1`, `${id}2`, `${id}3`)).toEqual([1, 0, 1]);
      expect(passed(code)).toHaveLength(1);
      expect(passed(code)[0].text).toContain(`${topic}, partition 0, offset ${+baseOffset + 1}`);
    });

    it('logs and passes an event that lacks the part in which its key is looked for', async () => {
      app.logs.length = 0;
      await send('nested', [undefined, { ref: 'h' }], [undefined, { ref: 'h2', order: { id: 2 } }]);

      expect(await writtenUntil('h2', 'h')).toEqual([0]);
      expect(passed('idempotency_key_required')).toHaveLength(1);
    });

    it('handles a duplicate once, and an event again after its handler has failed', async () => {
      app.nest.get(Payments).script.push(() => Promise.reject(new BadRequestException()));
      await send('paid', ['d', { ref: 'd' }], ['d', { ref: 'd' }], ['d2', { ref: 'd2' }]);
      expect(await writtenUntil('d2', 'd')).toEqual([1]);
    });

    it("shows a pipe's refusal to the app's filters once, and then passes it", async () => {
      await send('paid', ['e', { ref: 'e', invalid: true }], ['e2', { ref: 'e2' }]);
      expect(await writtenUntil('e2', 'e')).toEqual([0]);
      expect(filtered.filter((ref) => ref === 'e')).toHaveLength(1);
      expect(passed('status 400')).toHaveLength(1);
    });

    it('passes an event whose error is recorded', async () => {
      app.nest.get(Payments).script.push(() => Promise.reject(new Error('Declined')));
      await send('final', ['f', { ref: 'f' }], ['f2', { ref: 'f2' }]);
      expect(await writtenUntil('f2', 'f')).toEqual([0]);
      expect(passed('status 500')).toHaveLength(1);
    });
  });

  afterAll(async () => {
    await producer?.disconnect();
    await broker.stop();
  });
});
