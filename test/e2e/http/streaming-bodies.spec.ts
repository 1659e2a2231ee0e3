import { ConflictException, Controller, Param, Post, Res } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { Readable } from 'node:stream';
import {
  emptyOrdersBeforeEach,
  expectReplay,
  httpTargets,
  Order,
  Orders,
  withOrders,
} from '../../contract/http/orders.js';
import { describeEach, Gate, useApp } from '../../support/index.js';

let gate: Gate;
let failure: { before?: Error; after?: Error };

const bodies = {
  generator: (chunks) => chunks,
  readable: (chunks) => Readable.from(chunks),
  web: (chunks) => ReadableStream.from(chunks),
  response: (chunks) =>
    new Response(ReadableStream.from(chunks), { status: 202, headers: { 'x-tag': 'a' } }),
};

@Controller()
class StreamsController {
  constructor(private readonly orders: Orders) {}

  @Post('stream/:kind')
  @Idempotent('stream')
  stream(@Param('kind') kind: string) {
    return bodies[kind](this.chunks());
  }

  @Post('declined')
  @Idempotent('declined')
  async declined() {
    return new Response(await this.orders.place(), { status: 402 });
  }

  @Post('cookies')
  @Idempotent('cookies')
  cookies(@Res({ passthrough: true }) response) {
    response.header('set-cookie', 'a=1');
    return new Response('', {
      headers: [
        ['set-cookie', 'b=2'],
        ['set-cookie', 'c=3'],
      ],
    });
  }

  private async *chunks() {
    const sku = await this.orders.place();
    await gate.pass();
    if (failure.before) throw failure.before;
    yield Buffer.from(sku);
    if (failure.after) throw failure.after;
    yield Buffer.from('!');
  }
}

describeEach(httpTargets, "Nest 12's streaming bodies", (target) => {
  const app = useApp(target, { ...withOrders, controllers: [StreamsController] });
  emptyOrdersBeforeEach(app);
  beforeEach(() => {
    failure = {};
    gate = new Gate();
  });
  afterEach(() => app.expectNothingHeld());

  describe.each(Object.keys(bodies))('%s', (kind) => {
    const path = `/stream/${kind}`;

    it('replays', async () => {
      gate.open();

      expect((await expectReplay(app, path)).text).toMatch(/^é-.{36}!$/);
    });

    it('records a refusal before its first chunk, and keeps no write', async () => {
      gate.open();
      failure.before = new ConflictException();

      expect((await expectReplay(app, path, {}, 0)).status).toBe(409);
    });

    it('rolls back when it fails half-way', async () => {
      gate.open();
      failure.after = new ConflictException();

      expect((await app.post(path, { key: `half-${kind}` })).json.code).toBe(
        'idempotency_rolled_back',
      );
      expect(await app.count(Order)).toBe(0);
    });
  });

  it('commits a Response that has an error status of its own', async () => {
    expect((await expectReplay(app, '/declined')).status).toBe(402);
  });

  it("sends all of a Response's cookies", async () => {
    expect((await app.post('/cookies', { key: 'k' })).headers['set-cookie']).toEqual([
      'a=1',
      'b=2',
      'c=3',
    ]);
  });
});
