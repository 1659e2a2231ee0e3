import { Controller, Post, Res } from '@nestjs/common';
import { IdempotencyRecord, IdempotencyService, Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describeEach, Gate, until, useApp } from '../../support/index.js';
import { OpenReply } from './open-reply.js';
import { emptyOrdersBeforeEach, httpTargets, Order, retryPast409, withOrders } from './orders.js';
import { streamingController, streamPaths, takeOver } from './streams.js';

let gate: Gate;
let key: string;
let body: (response) => AsyncIterable<Buffer> | Promise<AsyncIterable<Buffer>>;
let script: (response) => unknown;

async function* twoParts(failure?: Error) {
  yield Buffer.from('one,');
  await gate.pass();
  if (failure) throw failure;
  yield Buffer.from('two');
}

@Controller()
class ScriptController {
  @Post('bare/script')
  async bare(@Res() response) {
    await script(response);
  }

  @Post('keyed/script')
  @Idempotent('script', { ambient: false })
  async keyed(@Res() response) {
    await script(response);
  }
}

describeEach(httpTargets, 'an answer under `ambient: false`', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [
      ScriptController,
      streamingController('bare', undefined, (response) => body(response)),
      streamingController('keyed', { ambient: false }, (response) => body(response)),
    ],
  });
  emptyOrdersBeforeEach(app);
  beforeEach(async () => {
    gate = new Gate();
    key = randomUUID();
    await app.dataSource.getRepository(IdempotencyRecord).clear();
  });
  afterEach(() => app.expectNothingHeld());

  const current = () => app.nest.get(IdempotencyService).current()!;
  const writeInAttempt = () => current().manager.insert(Order, { sku: 'own' });

  /** The attempt's record will find no table. The rollback brings it back. */
  async function spoilCommit() {
    await writeInAttempt();
    await current().manager.query('ALTER TABLE idempotency_record RENAME TO hidden');
  }

  /** Gives what the client saw, which must be the same with and without the module. */
  async function compareWithBare(path: string, meanwhile?: (reply: OpenReply) => unknown) {
    const seen = [];
    for (const prefix of ['bare', 'keyed']) {
      gate = new Gate();
      const reply = new OpenReply(app, `/${prefix}/${path}`, key);
      await meanwhile?.(reply);
      gate.open();
      seen.push({ ...(await reply.ended()), headers: { ...reply.head?.headers, date: '' } });
    }
    expect(seen[1]).toEqual(seen[0]);
    return seen[1];
  }

  const firstPart = (reply: OpenReply) => until(() => reply.text === 'one,');

  async function expectRunsAgain(path: string) {
    body = () => twoParts();
    expect(await retryPast409(app, `/keyed/${path}`, { key })).toMatchObject({
      text: 'one,two',
      replayed: false,
    });
  }

  describe.each(streamPaths)('streamed as %s', (path) => {
    it('leaves as it is written, and is recorded before it ends', async () => {
      body = () => twoParts();
      const first = await compareWithBare(path, firstPart);
      const retry = await app.post(`/keyed/${path}`, { key });

      expect(first).toMatchObject({ status: 201, text: 'one,two', state: 'complete' });
      expect(retry).toMatchObject({ status: 201, text: 'one,two', replayed: true });
      expect(retry.headers['content-type']).toBe(first.headers['content-type']);
    });

    it('is read no faster than its client reads', async () => {
      let isStalled = false;
      let isRead = false;
      body = async function* () {
        for (let count = 0; count < 2000 && !isStalled; count++) yield Buffer.alloc(65_536);
        isRead = await Promise.resolve(true);
      };
      const reply = new OpenReply(app, `/keyed/${path}`, key);
      await until(() => reply.head?.pause() !== undefined);
      for (let turn = 0; turn < 20; turn++) await app.get('/');

      expect(isRead).toBe(false);
      isStalled = true;
      reply.head!.resume();
      expect((await reply.ended()).state).toBe('complete');
    });

    // A handler that has hijacked its reply must end it itself.
    if (path === 'written/write' && target.platform === 'fastify') return;

    it('breaks off as it would without the module, and is not recorded', async () => {
      body = () => twoParts(new Error('The disk is gone'));

      expect((await compareWithBare(path, firstPart)).text).toBe('one,');
      await expectRunsAgain(path);
    });

    it('is cut, if it breaks off with writes of the attempt undone', async () => {
      body = () => writeInAttempt().then(() => twoParts(new Error('The disk is gone')));
      const reply = new OpenReply(app, `/keyed/${path}`, key);
      await firstPart(reply);
      gate.open();

      expect((await reply.ended()).state).toBe('cut');
      expect(await app.count(Order)).toBe(0);
    });
  });

  it('fails before its first byte as it would without the module, and is not recorded', async () => {
    body = async function* () {
      yield await Promise.reject(new Error('No such file'));
    };

    expect((await compareWithBare('returned/file')).status).toBeGreaterThanOrEqual(400);
    await expectRunsAgain('returned/file');
  });

  it('sends its head at flushHeaders(), and then refuses another header', async () => {
    script = async (response) => {
      const raw = takeOver(response);
      const before = raw.headersSent;
      raw.writeHead(202, 'Queued', { 'X-Tag': ['a', 'b'] }).flushHeaders();
      await gate.pass();
      const { code } = await Promise.resolve()
        .then(() => raw.setHeader('X-Late', 'yes'))
        .catch((error) => error);
      raw.end(`${before} ${raw.headersSent} ${code}`);
    };
    const { text } = await compareWithBare('script', (reply) => until(() => !!reply.head));
    const retry = await app.post('/keyed/script', { key });

    expect(text).toBe('false true ERR_HTTP_HEADERS_SENT');
    expect(retry).toMatchObject({ status: 202, text, headers: { 'x-tag': 'a, b' } });
  });

  it('counts as sent once the handler has sent it, whatever is thrown afterwards', async () => {
    const flags = [];
    script = (response) => {
      response.status(202).send({ paid: true });
      const { headersSent, writableEnded } = response.raw ?? response;
      flags.push(headersSent, writableEnded);
      throw new Error('Too late to matter');
    };

    expect((await compareWithBare('script')).text).toBe('{"paid":true}');
    expect(flags).toEqual([true, true, true, true]);
    expect((await app.post('/keyed/script', { key })).replayed).toBe(true);
  });

  const lastCalls = {
    'end()': (raw) => raw.write('paid') && raw.end(),
    'the last byte of its length': (raw) => raw.setHeader('Content-Length', 4).write('paid'),
    'a head that allows no body': (raw) => raw.writeHead(204).flushHeaders(),
  };

  describe.each(Object.keys(lastCalls))('that is complete with %s', (name) => {
    it("has committed the attempt's writes by then", async () => {
      script = (response) => writeInAttempt().then(() => lastCalls[name](takeOver(response)));

      expect((await app.post('/keyed/script', { key })).status).toBeLessThan(300);
      expect(await app.count(Order)).toBe(1);
      expect((await app.post('/keyed/script', { key })).replayed).toBe(true);
    });

    it('is no success if they cannot commit', async () => {
      script = (response) => spoilCommit().then(() => lastCalls[name](takeOver(response)));
      const { status, state } = await new OpenReply(app, '/keyed/script', key).ended();

      expect(state === 'cut' || status === 500).toBe(true);
      expect(await app.count(Order)).toBe(0);
    });
  });

  it('resets the connection of an HTTP/1.0 client, for which closing it would end the body', async () => {
    script = async (response) => {
      await spoilCommit();
      takeOver(response).write('paid');
      await gate.pass();
      takeOver(response).end();
    };
    const socket = connect(Number(new URL(app.url).port), '127.0.0.1');
    socket.write(`POST /keyed/script HTTP/1.0\r\nx-account: a\r\nidempotency-key: ${key}\r\n\r\n`);
    await once(socket, 'data');
    gate.open();

    await expect(buffer(socket)).rejects.toMatchObject({ code: 'ECONNRESET' });
  });
});
