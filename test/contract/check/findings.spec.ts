import {
  Body,
  Controller,
  Delete,
  ForbiddenException,
  Get,
  Post,
  Put,
  UnauthorizedException,
  UseGuards,
} from '@nestjs/common';
import { Idempotent, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { checkRetries } from 'nestjs-typeorm-idempotency/testing';
import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import { DataSource } from 'typeorm';
import { describeEach, Gate, isServer, targets, until } from '../../support/index.js';
import { Note, Notes, siteOf, useCheckedApp, useProvider } from './shop.js';

const here = (comment: string) => siteOf(comment, import.meta.url);
const provider = { url: '' };
const usedTokens = new Set<string>();
let queue: Promise<unknown>;
let gate: Gate;

const oneTimeToken = {
  canActivate(context) {
    const { token } = context.getArgByIndex(0).headers;
    return !usedTokens.has(token) && Boolean(usedTokens.add(token));
  },
};

const stampsTheBody = {
  canActivate: (context) => Boolean((context.getArgByIndex(0).body.seenAs = randomUUID())),
};

async function charge() {
  await fetch(provider.url, { method: 'POST' }); // the fetch
}

@Controller()
class FaultyController {
  constructor(
    private readonly notes: Notes,
    private readonly dataSource: DataSource,
  ) {}

  @Put('notes')
  put() {
    return this.notes.add('put');
  }

  @Delete('notes')
  remove() {
    return this.notes.add('delete');
  }

  @Post('hooks')
  @SkipIdempotency()
  hook() {
    return new Promise((resolve) => {
      request(provider.url, { method: 'POST' }, (reply) => resolve(void reply.resume())).end(); // the request
    });
  }

  @Post('sign-ups')
  @Idempotent('sign-ups')
  signUp() {
    return this.notes.add('sign-up');
  }

  @Post('tokens')
  @UseGuards(oneTimeToken)
  redeem() {}

  @Post('stamps')
  @UseGuards(stampsTheBody)
  stamp() {}

  @Post('strangers')
  @Idempotent('strangers', { account: () => randomUUID() })
  stranger() {
    return this.notes.add('stranger');
  }

  @Post('exports')
  @Idempotent('exports', { ambient: false, maxResponseBytes: 10 })
  export() {
    return 'more than ten bytes';
  }

  @Post('payments')
  @Idempotent('payments')
  async pay() {
    await this.notes.add('payment');
    await charge();
  }

  @Post('old-payments')
  oldPay() {
    return this.pay();
  }

  @Post('logins')
  @Idempotent()
  async logIn(@Body('status') status: number) {
    await this.notes.add('failed login');
    throw status === 401 ? new UnauthorizedException() : new ForbiddenException();
  }

  @Post('old-logins')
  async oldLogIn() {
    await this.notes.add('old failed login');
    throw new UnauthorizedException();
  }

  @Post('old-bookings')
  oldBook() {
    return this.dataSource.transaction('SERIALIZABLE', (manager) => manager.count(Note));
  }

  @Post('batches')
  @Idempotent('batches')
  async batch() {
    await (queue = this.notes.add('batch'));
    await gate.pass();
  }

  @Post('old-batches')
  oldBatch() {
    return this.batch();
  }

  @Get('batches')
  async follow() {
    await queue.then(() => void gate.pass());
  }

  @Post('unvisited')
  unvisited() {}
}

describeEach(targets, 'checkRetries in a faulty app', (target) => {
  useProvider(provider);
  const app = useCheckedApp(
    target,
    { controllers: [FaultyController], idempotency: { everyRoute: true } },
    { accept: [{ route: 'DELETE /notes', kind: 'unprotected', reason: 'It is only a log.' }] },
  );
  const finding = (route: string, kind: string, ...parts: string[]) => {
    const found = app.findingsOf(route) as { detail: string }[];
    expect(found).toEqual([{ route, kind, detail: expect.any(String) }]);
    for (const part of parts) expect(found[0].detail).toContain(part);
  };
  async function shareWork(path: string) {
    gate = new Gate();
    const writer = app.post(path);
    await gate.reached;
    const follower = app.get('/batches');
    await until(() => gate.arrivals === 2);
    gate.open();
    expect([(await writer).status, (await follower).status]).toEqual([201, 200]);
  }

  it('finds an unprotected write once, at its line', async () => {
    await app.request('PUT', '/notes');
    await app.request('PUT', '/notes');

    finding('PUT /notes', 'unprotected', `wrote at ${siteOf('the write')},`, '@Idempotent');
    expect(await app.count(Note, { text: 'put' })).toBe(2);
  });

  it('finds an unprotected call', async () => {
    await app.post('/hooks');

    finding('POST /hooks', 'unprotected', here('the request'), '@SkipIdempotency');
  });

  it('finds a route that could not take a key for want of an account', async () => {
    expect((await app.post('/sign-ups', { account: null })).status).toBe(201);

    finding('POST /sign-ups', 'unprotected', "'anonymous'");
  });

  it.each([
    ['/tokens', 'got 403. A guard'],
    ['/stamps', 'got 422. Its content'],
    ['/exports', 'got 410. The first answer was too large'],
  ])('finds that %s is not replayed', async (path, why) => {
    const reply = await app.post(path, { json: {}, headers: { token: randomUUID() } });

    expect(reply.status).toBe(201);
    finding(`POST ${path}`, 'not-replayed', 'FaultyController.', why);
  });

  it('finds that a retry would run again, and does not let it', async () => {
    expect((await app.post('/strangers')).status).toBe(201);

    finding('POST /strangers', 'not-replayed', 'would have run again');
    expect(await app.count(Note, { text: 'stranger' })).toBe(1);
  });

  it('finds a call in a transaction, with the lines of both', async () => {
    await app.post('/payments');

    finding(
      'POST /payments',
      'call-in-transaction',
      here('the fetch'),
      siteOf('the write'),
      'effect',
    );
  });

  it("finds an undone write, also a guest's", async () => {
    expect((await app.post('/logins', { account: null, json: { status: 401 } })).status).toBe(401);
    expect((await app.post('/logins', { json: { status: 403 } })).status).toBe(403);

    finding('POST /logins', 'undone-write', siteOf('the write'), '401', 'outside()');
    expect(await app.count(Note, { text: 'failed login' })).toBe(0);
  });

  it('only advises against a decorator where a route under everyRoute shows such a sign', async () => {
    await app.post('/old-payments');
    await app.post('/old-logins');
    await shareWork('/old-batches');

    for (const [route, sign] of [
      ['POST /old-payments', here('the fetch')],
      ['POST /old-logins', 'answers 401'],
      ['POST /old-batches', 'queue, batch or mutex'],
    ]) {
      expect(app.findingsOf(route)).toEqual([]);
      expect(app.resultOf(route)).toMatch(/^keep under everyRoute: /);
      expect(app.resultOf(route)).toContain(sign);
    }
    expect(app.findingsOf('GET /batches')).toEqual([]);
  });

  it('says that a decorator would need the level that a route asks for', async () => {
    await app.post('/old-bookings');

    expect(app.resultOf('POST /old-bookings')).toMatch(
      isServer(target.database) ? /SERIALIZABLE .*"isolation"/ : /can take @Idempotent/,
    );
  });

  it("finds a request that depends on another's uncommitted write", async () => {
    await shareWork('/batches');

    finding('GET /batches', 'shared-work', `POST /batches made at ${siteOf('the write')}`);
    expect(app.resultOf('GET /batches')).toBe('shared-work');
  });

  it('leaves an accepted finding out, and reports its reason', async () => {
    await app.request('DELETE', '/notes');

    expect(app.findingsOf('DELETE /notes')).toEqual([]);
    expect(app.resultOf('DELETE /notes')).toBe('unprotected (accepted: It is only a log.)');
  });

  it('reports a route that the suite never reached', () => {
    expect(app.resultOf('POST /unvisited')).toBe('never reached');
  });

  it('refuses an app that has started', () => {
    expect(() => checkRetries(app.nest)).toThrow('before app.init()');
  });

  it('fails assertSafe with each finding, also once the app has closed', async () => {
    await app.request('PUT', '/notes');
    await app.close();

    expect(() => app.check.assertSafe()).toThrow(/PUT \/notes: unprotected\n {2}It wrote at/);
    expect(app.resultOf('PUT /notes')).toBe('unprotected');
  });
});
