import { BadRequestException, StreamableFile } from '@nestjs/common';
import { randomUUID } from 'node:crypto';
import { channel } from 'node:diagnostics_channel';
import { PassThrough } from 'node:stream';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import { describeEach, Gate, targets, until } from '../../support/index.js';
import { type Handler, Note, useStage } from '../transaction/stage.js';
import { OpenReply } from './open-reply.js';
import { streamingController } from './streams.js';

@Entity()
class Counter {
  @PrimaryColumn() id: number;
  @Column() value: number;
}

const importLines: Handler = async ({ notes }) => {
  for (const text of ['a', 'b', 'c']) await notes.save({ text });
  throw new BadRequestException('Imported 3 lines');
};

describeEach(targets, 'under everyRoute', (target) => {
  const account = jest.fn((request) => request.user.id);
  let gate: Gate;
  async function* parts() {
    yield Buffer.from('first');
    await gate.pass();
    yield Buffer.from(' last');
  }
  const app = useStage(target, {
    entities: [Note, Counter],
    controllers: [streamingController('export', undefined, parts)],
    idempotency: { everyRoute: true, account },
  });
  beforeEach(async () => {
    gate = new Gate();
    await app.dataSource.manager.save(
      Counter,
      [0, 1].map((id) => ({ id, value: 0 })),
    );
  });
  afterEach(() => gate.open());

  const values = async () =>
    (await app.dataSource.manager.find(Counter, { order: { id: 'ASC' } })).map((it) => it.value);

  describe.each([
    ['a key', () => randomUUID()],
    ['no key', () => null],
  ])('a request with %s', (_name, newKey) => {
    const play = (handler: Handler) => app.play(handler, '/plain', newKey());

    /** Every handler must be at the gate before any of them goes on. */
    async function expectServedTogether(handlers: Handler[]) {
      const replies = Promise.all(handlers.map(play));
      await until(() => gate.arrivals === handlers.length);
      gate.open();
      expect((await replies).map(({ status }) => status)).toEqual(handlers.map(() => 201));
    }

    it('holds no connection or lock after a write, while it waits for a provider', async () => {
      const buy: Handler = ({ manager }) =>
        manager.increment(Counter, { id: 0 }, 'value', 1).then(() => gate.pass());
      await expectServedTogether(Array(100).fill(buy));

      expect(await values()).toEqual([100, 0]);
    });

    it('does not deadlock with one that writes the same rows in the other order', async () => {
      const follow =
        (id: number): Handler =>
        async ({ manager }) => {
          await manager.increment(Counter, { id }, 'value', 1);
          await gate.pass();
          await manager.increment(Counter, { id: 1 - id }, 'value', 1);
        };
      await expectServedTogether([follow(0), follow(1)]);

      expect(await values()).toEqual([2, 2]);
    });

    it('keeps what it wrote before it threw', async () => {
      const { status, json } = await play(importLines);

      expect([status, json.message]).toEqual([400, 'Imported 3 lines']);
      expect(await app.texts()).toEqual(['a', 'b', 'c']);
    });

    it('commits a SERIALIZABLE transaction as that ends', async () => {
      const pending = play(async ({ dataSource, notes }) => {
        await notes.insert({ text: 'a' });
        await dataSource.transaction('SERIALIZABLE', (own) => own.insert(Note, { text: 'b' }));
        await gate.pass();
      });
      await Promise.race([gate.reached, pending]);

      expect(await app.texts()).toEqual(['a', 'b']);
      gate.open();
      expect((await pending).status).toBe(201);
    });

    it('gets a reply of 5 MiB', async () => {
      const { status, bytes } = await play(() => 'x'.repeat(5 * 1024 ** 2));

      expect([status, bytes.length]).toEqual([201, 5 * 1024 ** 2]);
    });

    it('gets a streamed reply as it is written', async () => {
      const reply = new OpenReply(app, '/export/returned/file', newKey());
      await until(() => reply.text === 'first');
      gate.open();

      expect(await reply.ended()).toEqual({ status: 201, text: 'first last', state: 'complete' });
    });
  });

  it.each<[string, Handler, number]>([
    ['an error that came after its writes', importLines, 400],
    ['a server error', ({ notes }) => notes.save({ text: 'a' }).then(() => JSON.parse('')), 500],
    ['a stream', () => new StreamableFile(new PassThrough().end('file')), 201],
  ])('a key replays %s', async (_name, handler, status) => {
    const first = await app.play(handler, '/plain');
    const retry = await first.retry();

    expect([first.status, retry.status, retry.replayed]).toEqual([status, status, true]);
    expect(retry.text).toBe(first.text);
  });

  it('the module does nothing for a request with no key', async () => {
    const onDelivery = jest.fn();
    account.mockClear();
    channel('idempotency:delivery').subscribe(onDelivery);
    const { json } = await app.play(({ idempotency }) => [!idempotency.current()], '/plain', null);
    channel('idempotency:delivery').unsubscribe(onDelivery);

    expect([json, account.mock.calls, onDelivery.mock.calls]).toEqual([[true], [], []]);
  });

  it('a decorated route still has its transaction', async () => {
    expect((await app.play(importLines, '/attempt')).status).toBe(400);
    expect(await app.texts()).toEqual([]);
  });
});

describeEach(targets, 'everyRoute with `ambient: true`', (target) => {
  const app = useStage(target, { idempotency: { everyRoute: true, ambient: true } });

  it.each(['key', null])('undoes the writes of a handler that throws, with key %s', async (key) => {
    expect((await app.play(importLines, '/plain', key)).status).toBe(400);
    expect(await app.texts()).toEqual([]);
  });
});
