import {
  Controller,
  type INestApplication,
  Injectable,
  Post,
  Put,
  Res,
  UnauthorizedException,
  UploadedFile,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import compression from 'compression';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { checkRetries } from 'nestjs-typeorm-idempotency/testing';
import { AsyncLocalStorage } from 'node:async_hooks';
import { syncBuiltinESMExports } from 'node:module';
import timersPromises from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { form } from '../../e2e/http/forms.js';
import { describeEach, Gate, startApp, targets } from '../../support/index.js';
import { Note, Notes, siteOf, useCheckedApp } from './shop.js';

let gate: Gate;

@Injectable()
class Tokens {
  isValid(_token: string): boolean {
    return false;
  }
}

@Injectable()
class TokenGuard {
  constructor(private readonly tokens: Tokens) {}

  canActivate(context) {
    return this.tokens.isValid(context.getArgByIndex(0).headers.token);
  }
}

@Controller()
class OrdinaryController {
  constructor(
    private readonly notes: Notes,
    private readonly dataSource: DataSource,
  ) {}

  @Post('files')
  @UseInterceptors(FileInterceptor('file'))
  upload(@UploadedFile() file) {
    return this.notes.add(`${file.size} bytes`);
  }

  @Post('exports')
  export(@Res() response) {
    response.type('csv').write('id\n');
    response.end('1\n');
  }

  @Post('guarded')
  @UseGuards(TokenGuard)
  guarded() {}

  @Post('stripped')
  stripped() {
    return this.notes.add('stripped');
  }

  @Post('logins')
  @Idempotent('logins')
  async logIn() {
    const givingUp = this.dataSource.transaction(async (manager) => {
      await manager.save(Note, { text: 'given up' });
      throw new Error('Given up');
    });
    await givingUp.catch(() => undefined);
    await this.notes.add('undone');
    throw new UnauthorizedException();
  }

  @Put('imports')
  async import() {
    for (let row = 0; row < 20_000; row++) await row;
    return this.notes.add('imported');
  }

  @Post('orders')
  @Idempotent('orders')
  order() {
    return this.notes.add('order');
  }

  @Post('waits')
  wait() {
    return gate.pass();
  }
}

const onExpress = targets.filter(({ platform }) => platform === 'express');

describeEach(onExpress, 'checkRetries in an ordinary suite', (target) => {
  const app = useCheckedApp(target, {
    controllers: [OrdinaryController],
    providers: [Tokens],
    idempotency: { everyRoute: true },
    configure(nest) {
      nest.use(compression());
      nest.use('/stripped', ({ headers }, _response, next) => {
        delete headers['idempotency-key'];
        next();
      });
    },
  });
  const detailOf = (route: string) =>
    app.check.findings().find((each) => each.route === route)?.detail;
  afterEach(() => {
    jest.restoreAllMocks();
    syncBuiltinESMExports();
  });

  it.each([10, 500_000])('takes a file of %i bytes through multer', async (size) => {
    await app.post('/files', form(['file', Buffer.alloc(size), 'a.pdf']));

    expect(await app.count(Note, { text: `${size} bytes` })).toBe(1);
    expect(app.resultOf('POST /files')).toMatch(/^replayed/);
  });

  it('takes a stream that is compressed, though its replay is too short for that', async () => {
    const reply = await app.post('/exports', { headers: { 'accept-encoding': 'gzip' } });

    expect(reply.headers['content-encoding']).toBe('gzip');
    expect(app.resultOf('POST /exports')).toMatch(/^replayed/);
  });

  it("passes a guard whose mock had an answer only for the suite's request", async () => {
    jest.spyOn(app.nest.get(Tokens), 'isValid').mockReturnValueOnce(true);

    expect((await app.post('/guarded', { headers: { token: 't1' } })).status).toBe(201);
    expect(app.nest.get(Tokens).isValid).toHaveBeenCalledTimes(1);
    expect(app.resultOf('POST /guarded')).toMatch(/^replayed/);
  });

  it('finds middleware that drops the key, and runs the handler only once', async () => {
    expect((await app.post('/stripped')).status).toBe(201);

    expect(await app.count(Note, { text: 'stripped' })).toBe(1);
    expect(detailOf('POST /stripped')).toContain('would have run again');
  });

  it('names the write that was undone, and not an earlier one that it did not hold', async () => {
    await app.post('/logins');

    expect(detailOf('POST /logins')).toContain(`It wrote at ${siteOf('the write')} `);
  });

  it('stops keeping stacks in a very long request, and then names its handler', async () => {
    await app.request('PUT', '/imports');

    expect(detailOf('PUT /imports')).toContain('It wrote in OrdinaryController.import,');
  });

  it('leaves no storage enabled once its app has closed', async () => {
    const configure = (nest: INestApplication) => checkRetries(nest);
    const other = await startApp(target, {
      controllers: [OrdinaryController],
      providers: [Notes, Tokens],
      idempotency: { everyRoute: true },
      configure,
    });
    const run = jest.spyOn(AsyncLocalStorage.prototype, 'run');
    const disable = jest.spyOn(AsyncLocalStorage.prototype, 'disable');
    await other.post('/exports').finally(() => other.close());

    expect(new Set(disable.mock.contexts).size).toBe(2);
    for (const storage of disable.mock.contexts) expect(run.mock.contexts).toContain(storage);
  });

  it('serves requests that overlap while fake timers stand still', async () => {
    const realTimeout = setTimeout;
    const never = () => realTimeout(() => undefined, 2 ** 30).unref();
    jest.spyOn(globalThis, 'setTimeout').mockImplementation(never as never);
    jest.spyOn(globalThis, 'setImmediate').mockImplementation(never as never);
    jest.spyOn(timersPromises, 'setImmediate').mockReturnValue(new Promise(() => undefined));
    syncBuiltinESMExports();

    // Beside two running attempts, a claim waits for company.
    const waits: Promise<unknown>[] = [];
    const gates = [new Gate(), new Gate()];
    for (gate of gates) {
      waits.push(app.post('/waits'));
      await gate.reached;
    }
    const replies = await Promise.all([1, 2, 3].map(() => app.post('/orders')));
    for (const each of gates) each.open();
    await Promise.all(waits);

    expect(replies.map(({ status }) => status)).toEqual([201, 201, 201]);
    expect(await app.count(Note, { text: 'order' })).toBe(3);
  });
});
