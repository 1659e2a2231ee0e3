import {
  BadRequestException,
  Body,
  Controller,
  GatewayTimeoutException,
  Inject,
  Injectable,
  Post,
  Req,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { catchError, from, lastValueFrom, mergeMap, of, race } from 'rxjs';
import { DataSource } from 'typeorm';
import { databases, deferred, describeEach, Gate } from '../../support/index.js';
import { messageOf, Note, useStage } from './stage.js';

let gate: Gate;
let straggler: ReturnType<typeof deferred<string>>;

const insteads = {
  error: () => Promise.reject(new GatewayTimeoutException()),
  value: () => Promise.resolve('queued'),
};

/** Times the handler out once it reaches the gate, if the path names this `level`. */
const timeOut = (level: string) => ({
  intercept(context, next) {
    const { params } = context.switchToHttp().getRequest();
    if (params.level !== level) return next.handle();
    const instead = insteads[params.instead];
    return params.by === 'unsubscribing'
      ? race(next.handle(), from(gate.reached).pipe(mergeMap(instead)))
      : from(Promise.race([lastValueFrom(next.handle()), gate.reached.then(instead)]));
  },
});

/** Turns the handler's error into a success, if the path names this `level`. */
const hideError = (level: string) => ({
  intercept(context, next) {
    const { params } = context.switchToHttp().getRequest();
    if (params.hiddenBy !== level) return next.handle();
    return next.handle().pipe(catchError(() => of({ saved: true })));
  },
});

@Injectable()
class InTransaction {
  constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

  intercept(_context, next) {
    return from(this.dataSource.transaction(() => lastValueFrom(next.handle())));
  }
}

@Injectable()
class OnRunner {
  constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

  async intercept(context, next) {
    const runner = this.dataSource.createQueryRunner();
    await runner.startTransaction();
    context.switchToHttp().getRequest().manager = runner.manager;
    const end = async (command: 'commitTransaction' | 'rollbackTransaction') => {
      await runner[command]();
      await runner.release();
    };
    return next.handle().pipe(
      catchError((error) => end('rollbackTransaction').then(() => Promise.reject(error))),
      mergeMap(() => end('commitTransaction')),
    );
  }
}

@Injectable()
class LogErrors {
  constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

  intercept(_context, next) {
    const log = async (error: Error) => {
      await this.dataSource.manager.insert(Note, { text: 'logged' });
      throw error;
    };
    return next.handle().pipe(catchError(log));
  }
}

@Controller()
@UseInterceptors(hideError('controller'))
class InterceptedController {
  constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

  @Post('slow/:level/:by/:instead')
  @UseInterceptors(timeOut('method'))
  @Idempotent('slow')
  async slow() {
    const { manager } = this.dataSource;
    await manager.insert(Note, { text: 'early' });
    await gate.pass();
    straggler.resolve(await messageOf(manager.save(Note, { text: 'late' })));
  }

  @Post('wrapped')
  @UseInterceptors(InTransaction)
  @Idempotent('wrapped', { timeout: '5s' })
  async wrapped(@Body('fails') fails: boolean) {
    await this.dataSource.manager.insert(Note, { text: `fails: ${fails}` });
    if (fails) throw new BadRequestException();
  }

  @Post('on-runner')
  @UseInterceptors(OnRunner)
  @Idempotent('on-runner', { timeout: '5s' })
  async onRunner(@Req() { manager, body }) {
    await manager.insert(Note, { text: `fails: ${body.fails}` });
    if (body.fails) throw new BadRequestException();
  }

  @Post('hidden/:hiddenBy')
  @UseInterceptors(hideError('method'))
  @Idempotent('hidden')
  hidden() {
    return this.wrapped(true);
  }

  @Post('logged')
  @UseInterceptors(LogErrors)
  @Idempotent('logged')
  logged() {
    return this.wrapped(true);
  }
}

describeEach(databases, 'an interceptor', (database) => {
  const stage = useStage(
    { database },
    {
      controllers: [InterceptedController],
      providers: [
        { provide: APP_INTERCEPTOR, useValue: timeOut('global') },
        { provide: APP_INTERCEPTOR, useValue: hideError('module') },
      ],
      configure: (nest) => nest.useGlobalInterceptors(hideError('app')),
    },
  );

  describe.each(['global', 'method'])('that times the handler out at the %s level', (level) => {
    it.each([
      ['unsubscribing', 'error', 504],
      ['unsubscribing', 'value', 500],
      ['racing', 'error', 504],
      ['racing', 'value', 500],
    ])('by %s, with its own %s, keeps nothing and frees the key', async (by, instead, status) => {
      const path = `/slow/${level}/${by}/${instead}`;
      for (const _try of ['first', 'retry']) {
        gate = new Gate();
        straggler = deferred();
        const reply = await stage.post(path, { key: `${level}-${by}-${instead}` });
        gate.open();

        expect([reply.status, reply.replayed]).toEqual([status, false]);
        expect(await straggler.promise).toMatch(/writes are undone/);
        expect(await stage.texts()).toEqual([]);
      }
    });
  });

  it.each(['app', 'module', 'controller', 'method'])(
    'of the %s cannot turn undone writes into a success',
    async (level) => {
      const { status, json } = await stage.post(`/hidden/${level}`, { key: level });

      expect([status, json.code]).toEqual([500, 'idempotency_rolled_back']);
      expect(await stage.texts()).toEqual([]);
    },
  );

  it.each(['/wrapped', '/on-runner'])('may open a transaction around %s', async (path) => {
    const failed = await stage.post(path, { key: 'a', json: { fails: true } });
    const passed = await stage.post(path, { key: 'b', json: { fails: false } });

    expect([failed.status, passed.status]).toEqual([400, 201]);
    expect((await stage.post(path, { key: 'a', json: { fails: true } })).replayed).toBe(true);
    expect(await stage.texts()).toEqual(['fails: false']);
  });

  it("writes in the attempt, so its note of the handler's error is undone too", async () => {
    expect((await stage.post('/logged', { key: 'k' })).status).toBe(400);
    expect(await stage.texts()).toEqual([]);
  });
});
