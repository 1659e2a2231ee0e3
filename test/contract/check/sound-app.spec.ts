import {
  Body,
  ConflictException,
  Controller,
  HttpException,
  Injectable,
  Param,
  Post,
  Put,
  Req,
  Res,
  UseGuards,
} from '@nestjs/common';
import { Idempotent, IdempotencyService, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { checkRetries } from 'nestjs-typeorm-idempotency/testing';
import { createHash, randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { DataSource } from 'typeorm';
import { describeEach, startApp, targets } from '../../support/index.js';
import { Note, Notes, useCheckedApp, useProvider } from './shop.js';

const provider = { url: '' };
const hashOf = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

@Injectable()
class Sessions {
  verify(): boolean {
    return true;
  }
}

@Injectable()
class SessionGuard {
  constructor(private readonly sessions: Sessions) {}

  canActivate() {
    return this.sessions.verify();
  }
}

/** Admits two requests for each value of `by`. */
function twoFor(by: (request) => string) {
  const counts = new Map<string, number>();
  return (context) => {
    const name = by(context.getArgByIndex(0));
    counts.set(name, (counts.get(name) ?? 0) + 1);
    if (counts.get(name)! > 2) throw new HttpException('Too many requests', 429);
    return true;
  };
}

@Injectable()
class UserThrottlerGuard {
  canActivate = twoFor((request) => request.user.id);
}

@Injectable()
class ByAddress {
  canActivate = twoFor((request) => request.ip);
}

@Controller()
class SoundController {
  constructor(
    private readonly notes: Notes,
    private readonly idempotency: IdempotencyService,
    private readonly dataSource: DataSource,
  ) {}

  @Post('notes')
  add(@Body('text') text: string) {
    return this.notes.add(text);
  }

  @Post('orders')
  @Idempotent('orders')
  async order(@Body('text') text: string) {
    await fetch(provider.url, { method: 'POST' });
    const note = await this.notes.add(text);
    if (text === 'gone') throw new ConflictException();
    return note;
  }

  @Post('files')
  async upload(@Req() request) {
    return this.notes.add(hashOf(await buffer(request.raw ?? request)));
  }

  @Post('cookies')
  cookie(@Req() request, @Res({ passthrough: true }) response) {
    response.header('set-cookie', 'session=2');
    return { cookie: request.headers.cookie };
  }

  @Post('required')
  @Idempotent('required', { required: true })
  required() {}

  @Post('own-header')
  @Idempotent('own-header', { header: 'X-Request-Id', keyPattern: /[0-9a-f]{32}/ })
  ownHeader() {}

  @Put('jobs/:key')
  job(@Param('key') key: string) {
    const job = { account: 'alice', operation: 'job', key, ledger: true };
    return this.idempotency.run(job, () => this.notes.add(key));
  }

  @Post('searches')
  @SkipIdempotency()
  async search() {
    await fetch(provider.url);
    return this.dataSource.getRepository(Note).count({ cache: true });
  }

  @Post('guarded')
  @UseGuards(SessionGuard)
  guarded() {}

  @Post('by-user')
  @UseGuards(UserThrottlerGuard)
  byUser() {}

  @Post('by-address')
  @UseGuards(ByAddress)
  byAddress() {}

  @Post('office')
  @UseGuards({ canActivate: (context) => context.getArgByIndex(0).ip === '127.0.0.1' })
  office() {}
}

describeEach(targets, 'checkRetries in a sound app', (target) => {
  useProvider(provider);
  const app = useCheckedApp(target, {
    controllers: [SoundController],
    providers: [Sessions],
    idempotency: { everyRoute: true },
    typeorm: { cache: true },
    configure(nest) {
      if (target.platform !== 'fastify') return;
      const fastify = nest.getHttpAdapter().getInstance();
      fastify.addContentTypeParser('application/octet-stream', (_request, _body, done) => done());
    },
  });
  afterEach(() => app.check.assertSafe());

  it('gives the suite the first answer, and writes once for each of its requests', async () => {
    const replies = await Promise.all(
      [1, 2, 3].map(() => app.post('/notes', { json: { text: 'é' } })),
    );

    expect(replies.map(({ status, replayed }) => [status, replayed])).toEqual(
      Array(3).fill([201, false]),
    );
    expect(await app.count(Note, { text: 'é' })).toBe(3);
    expect(app.resultOf('POST /notes')).toBe('replayed; can take @Idempotent');
  });

  it("keeps the suite's own key", async () => {
    const call = { key: 'k1', json: { text: 'book' } };
    const replies = [await app.post('/orders', call), await app.post('/orders', call)];

    expect(replies.map(({ replayed }) => replayed)).toEqual([false, true]);
    expect((await app.post('/orders', { json: { text: 'gone' } })).status).toBe(409);
    expect(await app.count(Note, { text: 'book' })).toBe(1);
    expect(app.resultOf('POST /orders')).toBe('replayed');
  });

  it("takes a form, and a guest's request", async () => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    const reply = await app.post('/notes', { account: null, body: 'text=form', headers });

    expect(reply.json.text).toBe('form');
    expect(await app.count(Note, { text: 'form' })).toBe(1);
  });

  it.each([10, 500_000])('takes an upload of %i bytes', async (size) => {
    const body = randomBytes(size);
    await app.post('/files', { body, headers: { 'content-type': 'application/octet-stream' } });

    expect(await app.count(Note, { text: hashOf(body) })).toBe(1);
    expect(app.resultOf('POST /files')).toMatch(/^replayed/);
  });

  it('leaves cookies as they are', async () => {
    const reply = await app.post('/cookies', { headers: { cookie: 'session=1' } });

    expect([reply.json.cookie, reply.headers['set-cookie']]).toEqual(['session=1', ['session=2']]);
    expect(app.resultOf('POST /cookies')).toMatch(/^replayed/);
  });

  it('adds no key where a test expects the lack of one to be refused', async () => {
    expect((await app.post('/required')).json.code).toBe('idempotency_key_required');
    expect(app.resultOf('POST /required')).toBe('reached, but never with success');
  });

  it("adds a key that fits the route's own header and pattern", async () => {
    expect((await app.post('/own-header')).status).toBe(201);
    expect(app.resultOf('POST /own-header')).toBe('replayed');
  });

  it('counts neither a run(), a read, a GET nor the query cache as unprotected', async () => {
    expect((await app.request('PUT', '/jobs/may')).status).toBe(200);
    expect((await app.post('/searches')).status).toBe(201);

    expect(await app.count(Note, { text: 'may' })).toBe(1);
    expect(app.resultOf('POST /searches')).toBe('no write or call seen');
  });

  it('adds no call to a spy that a guard uses, and takes none of its answers', async () => {
    const verify = jest.spyOn(app.nest.get(Sessions), 'verify');
    verify.mockReturnValueOnce(true).mockReturnValueOnce(false);
    const replies = [await app.post('/guarded'), await app.post('/guarded')];

    expect(replies.map(({ status }) => status)).toEqual([201, 403]);
    expect(app.nest.get(Sessions).verify).toHaveBeenCalledTimes(2);
    expect(app.resultOf('POST /guarded')).toMatch(/^replayed/);
  });

  it.each(['/by-user', '/by-address'])('does not use up the rate limit of %s', async (path) => {
    const replies = [await app.post(path), await app.post(path), await app.post(path)];

    expect(replies.map(({ status }) => status)).toEqual([201, 201, 429]);
    expect(app.resultOf(`POST ${path}`)).toMatch(/^replayed/);
  });

  it("passes a guard that admits only the suite's address", async () => {
    expect((await app.post('/office')).status).toBe(201);
    expect(app.resultOf('POST /office')).toMatch(/^replayed/);
  });

  it('refuses to accept a finding without a reason', async () => {
    const accept = [{ route: 'PUT /notes', kind: 'unprotected' as const, reason: ' ' }];
    const starting = startApp(target, { configure: (nest) => checkRetries(nest, { accept }) });

    await expect(starting).rejects.toThrow('cannot accept "unprotected" of "PUT /notes"');
  });
});

describeEach(
  targets.filter(({ platform }) => platform === 'fastify'),
  'checkRetries under inject()',
  (target) => {
    let sends = 0;
    const app = useCheckedApp(target, {
      controllers: [SoundController],
      providers: [Sessions],
      idempotency: { everyRoute: true },
      configure(nest) {
        const fastify = nest.getHttpAdapter().getInstance();
        fastify.addHook('onRequest', async ({ url }, { raw }) => {
          const end = raw.end.bind(raw);
          if (url === '/office') raw.end = () => end(`${sends++}`);
        });
      },
    });
    const inject = (url: string, payload?: object) =>
      app.nest.getHttpAdapter().getInstance().inject({ method: 'POST', url, payload });

    it('sends the request again, with its body', async () => {
      expect((await inject('/notes', { text: 'injected' })).json().text).toBe('injected');

      expect(await app.count(Note, { text: 'injected' })).toBe(1);
      expect(app.resultOf('POST /notes')).toBe('replayed; can take @Idempotent');
    });

    it('finds middleware that changes each replay', async () => {
      await inject('/office');

      expect(app.check.findings()).toEqual([
        {
          route: 'POST /office',
          kind: 'not-replayed',
          detail: expect.stringContaining('A middleware changes'),
        },
      ]);
    });
  },
);
