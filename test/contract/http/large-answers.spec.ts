import { Controller, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomBytes, randomUUID } from 'node:crypto';
import { describeEach, Gate, useApp } from '../../support/index.js';
import { OpenReply } from './open-reply.js';
import { emptyOrdersBeforeEach, httpTargets, Order, Orders, withOrders } from './orders.js';
import { streamingController, streamPaths } from './streams.js';

const LIMIT = 100_000;
const LARGE = randomBytes(3_000_000);

let key: string;
let parts: () => AsyncIterable<Buffer>;

async function* inParts(bytes: Buffer, atEnd?: () => unknown) {
  for (let at = 0; at < bytes.length; at += 30_000) yield bytes.subarray(at, at + 30_000);
  await atEnd?.();
}

@Controller()
class ReportsController {
  constructor(private readonly orders: Orders) {}

  @Post('ambient/report')
  @Idempotent()
  async ambient() {
    await this.orders.place();
    return 'x'.repeat(5 * 1024 * 1024);
  }

  @Post('plain/report')
  @Idempotent({ ambient: false })
  plain() {
    return this.ambient();
  }
}

describeEach(httpTargets, 'a response above `maxResponseBytes`', (target) => {
  const body = () => app.nest.get(Orders).place().then(parts);
  const app = useApp(target, {
    ...withOrders,
    controllers: [
      ReportsController,
      streamingController('ambient', { maxResponseBytes: LIMIT }, body),
      streamingController('plain', { maxResponseBytes: LIMIT, ambient: false }, body),
    ],
  });
  emptyOrdersBeforeEach(app);
  beforeEach(() => void (key = randomUUID()));
  afterEach(() => app.expectNothingHeld());

  async function expectGone(path: string) {
    const { status, json } = await app.post(path, { key });
    expect([status, json.code]).toEqual([410, 'idempotency_response_erased']);
    expect(await app.count(Order)).toBe(1);
  }

  describe.each(['ambient', 'plain'])('on an %s route', (mode) => {
    it('commits and is sent, and its retry gets 410', async () => {
      const { status, bytes } = await app.post(`/${mode}/report`, { key });

      expect([status, bytes.length]).toEqual([201, 5 * 1024 * 1024]);
      await expectGone(`/${mode}/report`);
    });

    it.each(streamPaths)('does so as a stream, %s', async (path) => {
      parts = () => inParts(LARGE);
      const { status, bytes } = await app.post(`/${mode}/${path}`, { key });

      expect([status, bytes.equals(LARGE)]).toEqual([201, true]);
      await expectGone(`/${mode}/${path}`);
    });

    it.each([
      [LIMIT, 201],
      [LIMIT + 1, 410],
    ])('answers the retry of %i bytes with %i', async (length, status) => {
      parts = () => inParts(LARGE.subarray(0, length));
      await app.post(`/${mode}/returned/file`, { key });

      expect((await app.post(`/${mode}/returned/file`, { key })).status).toBe(status);
    });
  });

  it('sends none of it before the commit, so a late failure is still an error', async () => {
    const gate = new Gate();
    parts = () => inParts(LARGE, () => gate.pass().then(() => Promise.reject(new Error('Gone'))));
    const reply = new OpenReply(app, '/ambient/returned/file', key);
    await gate.reached;
    await app.get('/');

    expect(reply.head).toBeUndefined();
    gate.open();
    expect((await reply.ended()).status).toBe(500);
    expect(await app.count(Order)).toBe(0);
  });

  // It fills a file of 1 GiB, and the platforms share the code that counts.
  if (target.platform !== 'express') return;

  it('stops an endless stream at 1 GiB on disk, and does not run it again', async () => {
    let sent = 0;
    let peak = 0;
    parts = async function* () {
      for (; ; sent += LARGE.length) {
        peak = Math.max(peak, process.memoryUsage().arrayBuffers);
        yield await Promise.resolve(LARGE);
      }
    };
    const before = process.memoryUsage().arrayBuffers;
    const first = await app.post('/ambient/returned/file', { key });
    const retry = await app.post('/ambient/returned/file', { key });

    expect([first.json.code, retry.json.code]).toEqual(Array(2).fill('idempotency_interrupted'));
    expect(sent / 1024 ** 3).toBeCloseTo(1, 1);
    expect(peak - before).toBeLessThan(512 * 1024 ** 2);
    expect(await app.count(Order)).toBe(0);
  });
});
