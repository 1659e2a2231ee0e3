import { Controller, Param, Post, Res, StreamableFile } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { pipeline, Readable } from 'node:stream';
import { deferred, describeEach, Gate, useApp } from '../../support/index.js';
import {
  emptyOrdersBeforeEach,
  httpTargets,
  Order,
  Orders,
  retryPast409,
  withOrders,
} from './orders.js';

let gate: Gate;
let source: Readable;
let late: ReturnType<typeof deferred<void>>;

const senders = {
  file: () => new StreamableFile(source),
  pipe: (response) => void source.pipe(response.raw ?? response),
  pipeline: (response) => void pipeline(source, response.raw ?? response, () => undefined),
};

@Controller()
class BrokenController {
  constructor(private readonly orders: Orders) {}

  @Post('stream/file')
  @Idempotent('stream')
  async file(@Res({ passthrough: true }) response) {
    response.header('Set-Cookie', 'paid=yes');
    await this.orders.place();
    await gate.pass();
    return senders.file();
  }

  @Post('stream/:how')
  @Idempotent('stream')
  async stream(@Param('how') how: string, @Res() response) {
    await this.orders.place();
    await gate.pass();
    senders[how](response);
  }

  @Post('generator')
  @Idempotent('generator')
  async generator(@Res() response) {
    await this.orders.place();
    const chunks = async function* () {
      yield await Promise.resolve('half');
      throw new Error('The disk is gone');
    };
    pipeline(chunks, response.raw ?? response, () => undefined);
  }

  @Post('half')
  @Idempotent('half')
  async half(@Res() response) {
    (response.raw ?? response).write(await this.orders.place());
    throw new Error('The disk is gone');
  }

  @Post('bad-header')
  @Idempotent('bad-header')
  async badHeader() {
    await this.orders.place();
    return new StreamableFile(Buffer.from('a'), { disposition: 'attachment; filename="请.pdf"' });
  }

  @Post('stalled')
  @Idempotent('stalled', { timeout: 300 })
  async stalled() {
    await this.orders.place();
    return senders.file();
  }

  @Post('late/:how')
  @Idempotent('late', { timeout: 300 })
  async late(@Param('how') how: string, @Res() response) {
    await this.orders.place();
    await gate.pass();
    try {
      if (how === 'send') response.status(201).header('X-Late', 'yes').send({ late: true });
      else (response.raw ?? response).setHeader('X-Late', 'yes').writeHead(201).end('late');
      late.resolve();
    } catch (error) {
      late.reject(error);
    }
  }
}

describeEach(httpTargets, 'an answer that goes wrong', (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [BrokenController],
    configure: (nest) =>
      target.platform === 'fastify'
        ? nest
            .getHttpAdapter()
            .getInstance()
            .addHook('onRequest', (_request, reply, done) => {
              reply.header('Set-Cookie', ['visitor=1']);
              done();
            })
        : nest.use((_request, response, next) => {
            response.setHeader('Set-Cookie', ['visitor=1']);
            next();
          }),
  });
  emptyOrdersBeforeEach(app);
  beforeEach(() => void (gate = new Gate()));
  afterEach(() => app.expectNothingHeld());

  describe.each(Object.keys(senders))('a stream sent by %s', (how) => {
    const path = `/stream/${how}`;

    async function expectFreeKey(key: string) {
      source = Readable.from([Buffer.from('whole')]);
      const retry = await retryPast409(app, path, { key });
      expect([retry.text, retry.replayed]).toEqual(['whole', false]);
      expect(await app.count(Order)).toBe(1);
    }

    it('rolls back when it fails half-way, and sends none of it', async () => {
      gate.open();
      source = Readable.from(
        (async function* () {
          yield await Promise.resolve(Buffer.from('half'));
          throw new Error(`The ${how} is gone`);
        })(),
      );
      const reply = await app.post(path, { key: `fails-${how}` });

      expect([reply.status, reply.json.code]).toEqual([500, 'idempotency_rolled_back']);
      expect(reply.headers['set-cookie']).toEqual(['visitor=1']);
      expect(app.logs.some(({ text }) => text.includes(`The ${how} is gone`))).toBe(true);
      await expectFreeKey(`fails-${how}`);
    });

    it('rolls back when it fails before its first byte', async () => {
      gate.open();
      source = new Readable({
        objectMode: true,
        read: () => source.destroy(new Error('No such file')),
      });

      expect((await app.post(path, { key: `missing-${how}` })).status).toBe(500);
      await expectFreeKey(`missing-${how}`);
    });
  });

  it.each(['generator', 'half', 'bad-header'])('keeps nothing of /%s', async (path) => {
    const reply = await app.post(`/${path}`, { key: 'k' });

    expect(reply.status).toBe(500);
    expect(reply.json).toBeInstanceOf(Object);
    expect(await app.count(Order)).toBe(0);
  });

  it('destroys a stream that stalls until the timeout', async () => {
    source = new Readable({ read: () => undefined });

    expect((await app.post('/stalled', { key: 'k' })).json.code).toBe('idempotency_timeout');
    expect(source.destroyed).toBe(true);
    expect(await app.count(Order)).toBe(0);
  });

  it.each(['send', 'raw'])('ignores an answer by %s that comes after the timeout', async (how) => {
    late = deferred();
    const reply = await app.post(`/late/${how}`, { key: how });
    gate.open();
    await late.promise;

    expect([reply.status, reply.json.code]).toEqual([503, 'idempotency_timeout']);
    expect(await app.count(Order)).toBe(0);
  });
});
