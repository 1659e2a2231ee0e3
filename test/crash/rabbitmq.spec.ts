import { ClientProxyFactory, RmqRecordBuilder, Transport } from '@nestjs/microservices';
import { connect } from 'amqplib';
import { channel as diagnostics } from 'node:diagnostics_channel';
import { lastValueFrom } from 'rxjs';
import {
  describeEach,
  describeWith,
  expireLeases,
  Gate,
  nestIsAtLeast,
  serverDatabases,
  startApp,
  startProcess,
  until,
  useDatabase,
  type TestApp,
} from '../support/index.js';
import { RabbitServer } from '../support/servers/rabbitmq.js';
import { consumer, script, Shipment, type Rabbit } from './rabbitmq.consumer.js';

describeWith(['rabbitmq-server', 'epmd'], 'RabbitMQ', (program, epmd) => {
  const server = new RabbitServer();
  let connection, channel;
  beforeAll(async () => {
    await server.start(program, epmd);
    connection = await connect(server.url);
    channel = await connection.createConfirmChannel();
  }, 150_000);
  afterAll(async () => {
    await connection?.close();
    await server.stop();
  });

  describeEach(serverDatabases.slice(0, 1), 'a consumer', (name) => {
    const database = useDatabase(name);
    const outcomes: string[] = [];
    const listener = ({ outcome, code }) => outcomes.push(code ?? outcome);
    let queues = 0;
    let queue: string;
    let app: TestApp;

    beforeEach(async () => {
      queue = `queue-${++queues}`;
      outcomes.length = script.length = 0;
      diagnostics('idempotency:delivery').subscribe(listener);
      await channel.assertQueue(`${queue}.dead`);
      await channel.assertQueue(queue, {
        deadLetterExchange: '',
        deadLetterRoutingKey: `${queue}.dead`,
      });
    });
    afterEach(async () => {
      diagnostics('idempotency:delivery').unsubscribe(listener);
      await app?.close();
    });

    async function consume(options = {}) {
      app = await startApp({ database }, consumer({ url: server.url, queue, ...options }));
    }
    function publish(pattern = 'ship', data = {}, headers: object = { 'Idempotency-Key': queue }) {
      const content = JSON.stringify({ pattern, data: { ref: queue, ...data } });
      channel.sendToQueue(queue, Buffer.from(content), { headers });
      return channel.waitForConfirms();
    }
    const waiting = async (name: string) => (await channel.checkQueue(name)).messageCount;
    const fail = () => Promise.reject(new Error('Not now'));

    /** A last message gets through only if all before it were settled, each once. */
    async function expectEnd(expected: string[], { written = 1, dead = 0 } = {}) {
      await until(() => expect(outcomes).toEqual(expected));
      script.push(() => undefined);
      await publish('ship', { ref: 'last' }, { 'idempotency-key': `${queue}-last` });
      await until(() => expect(outcomes).toEqual([...expected, 'committed']));
      await until(async () => expect(await waiting(`${queue}.dead`)).toBe(dead));
      expect(await app.count(Shipment, { ref: queue })).toBe(written);
      expect(await waiting(queue)).toBe(0);
    }

    it.each([
      ['after its commit', 'replayed'],
      ['before its commit', 'committed'],
    ])('has one effect if it acks and is killed %s', async (dies, redelivery) => {
      const child = await startProcess(new URL('./rabbitmq.fixture.ts', import.meta.url), {
        database,
        input: { url: server.url, queue, dies },
      });
      try {
        const gate = await child.hold('acked');
        await publish();
        await gate.reached;
        if (dies === 'after its commit') gate.open();
        else void child.kill();
        expect(await child.exited).toBe('SIGKILL');
      } finally {
        await child.kill();
      }
      await until(async () => expect(await waiting(queue)).toBe(1));
      await expireLeases(database);
      await consume();
      await expectEnd([redelivery]);
    });

    it('dead-letters an event that was killed after a write that no rollback undoes', async () => {
      const child = await startProcess(new URL('./rabbitmq.fixture.ts', import.meta.url), {
        database,
        input: { url: server.url, queue },
      });
      try {
        const gate = await child.hold('acked');
        await publish('bare');
        await gate.reached;
      } finally {
        await child.kill();
      }
      await expireLeases(database);
      await consume({ manualAck: true });
      await until(async () => expect(await waiting(`${queue}.dead`)).toBe(1));

      expect(outcomes.at(-1)).toBe('idempotency_interrupted');
      expect(await app.count(Shipment, { ref: queue })).toBe(1);
    });

    it('dead-letters an event that failed after such a write', async () => {
      await consume({ manualAck: true });
      script.push(fail);
      await publish('bare');
      await until(async () => expect(await waiting(`${queue}.dead`)).toBe(1));
      expect([outcomes.length, await app.count(Shipment, { ref: queue })]).toEqual([1, 1]);
    });

    it('acks for a handler that does not, and acks a duplicate', async () => {
      await consume({ manualAck: true });
      script.push(() => undefined);
      await publish();
      await publish();
      await expectEnd(['committed', 'replayed']);
    });

    it.each([
      ['throws', { manualAck: true }, fail, 'rolled_back'],
      ['acks and then throws', {}, (rabbit: Rabbit) => (rabbit.ack(), fail()), 'rolled_back'],
      ['nacks and returns', {}, (rabbit: Rabbit) => rabbit.nack(true), 'idempotency_rolled_back'],
    ])('gets the message again if the handler %s', async (_, options, first, outcome) => {
      await consume(options);
      script.push(first);
      await publish();
      await expectEnd([outcome, 'committed']);
    });

    it('ignores the ack of a handler that has timed out', async () => {
      await consume({ manualAck: true });
      const gate = new Gate();
      script.push((rabbit) => gate.pass().then(rabbit.ack));
      await publish('hurry');
      await until(() => outcomes.length > 0);
      gate.open();
      await expectEnd(['idempotency_timeout', 'committed']);
    });

    it("requeues with basic.reject, until a quorum queue's delivery limit ends it", async () => {
      const queueOptions = {
        deadLetterExchange: '',
        deadLetterRoutingKey: `${queue}.dead`,
        arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 1 },
      };
      await channel.deleteQueue(queue);
      await channel.assertQueue(queue, queueOptions);
      // Before 4.3 the broker counts a nack too, so the limit alone would not tell the two apart.
      const consumersChannel = Object.getPrototypeOf(Object.getPrototypeOf(channel));
      const [nack, reject] = ['nack', 'reject'].map((name) => jest.spyOn(consumersChannel, name));
      try {
        await consume({ manualAck: true, queueOptions });
        script.push(fail, fail);
        await publish();
        await until(async () => expect(await waiting(`${queue}.dead`)).toBe(1));

        expect(outcomes).toEqual(['rolled_back', 'rolled_back']);
        expect(reject.mock.calls.map(([, requeue]) => requeue)).toEqual([true, true]);
        expect(nack).not.toHaveBeenCalled();
      } finally {
        jest.restoreAllMocks();
      }
    });

    it.each([
      ['a filter', {}, () => Promise.reject(new RangeError())],
      ...(nestIsAtLeast('12.6')
        ? [["Nest's nackOnInternalError", { nackOnInternalError: true }, fail]]
        : []),
    ])('lets %s dead-letter a failure', async (_, options, first) => {
      await consume({ manualAck: true, ...options });
      script.push(first);
      await publish();
      await expectEnd(['rolled_back'], { written: 0, dead: 1 });
    });

    it('dead-letters what no redelivery would mend', async () => {
      await consume({ manualAck: true });
      await publish('ship', {}, {});
      await publish('ship', { invalid: true });
      await publish();
      await publish('ship', { changed: true });
      const expected = ['idempotency_key_required', 'rolled_back', 'committed'];
      await expectEnd([...expected, 'idempotency_key_reused'], { dead: 3 });
    });

    it('acks a message of two handlers only when both have committed', async () => {
      await consume();
      script.push((rabbit) => rabbit.ack(), fail);
      await publish('both');
      await until(() => expect(outcomes).toHaveLength(4));
      expect(outcomes.toSorted()).toEqual(['committed', 'committed', 'replayed', 'rolled_back']);
      await expectEnd([...outcomes], { written: 2 });
    });

    it('replays a request, and does not requeue one whose sender got the error', async () => {
      await consume({ manualAck: true });
      const client = ClientProxyFactory.create({
        transport: Transport.RMQ,
        // Early Nest 10 looks for it in `queueOptions`.
        options: { urls: [server.url], queue, noAssert: true, queueOptions: { noAssert: true } },
      });
      const headers = { 'Idempotency-Key': queue };
      const record = () => new RmqRecordBuilder({ ref: queue }).setOptions({ headers }).build();
      const send = () => lastValueFrom(client.send('quote', record()));
      try {
        script.push(fail);
        await expect(send()).rejects.toMatchObject({ status: 'error' });
        expect(await send()).toEqual(await send());
      } finally {
        await client.close();
      }
      await expectEnd(['rolled_back', 'committed', 'replayed'], { dead: 1 });
    });

    it('sends no ack under noAck, which would close the channel, and warns once', async () => {
      await consume({ noAck: true });
      script.push(() => undefined);
      await publish();
      await until(() => outcomes.length > 0);
      await publish();
      await expectEnd(['committed', 'replayed']);
      expect(app.logs.filter(({ text }) => text.includes('noAck: false'))).toHaveLength(1);
    });
  });
});
