// A team's own e2e suite. real-jest.spec.ts runs it in Jest's sandbox, which the other tests avoid.
import 'reflect-metadata';
import {
  Controller,
  Get,
  Injectable,
  Post,
  Put,
  UnauthorizedException,
  UseGuards,
  type INestApplication,
  type Type,
} from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import { idempotencyEntities, IdempotencyModule, Idempotent } from 'nestjs-typeorm-idempotency';
import { checkRetries } from 'nestjs-typeorm-idempotency/testing';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import request from 'supertest';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity()
class Order {
  @PrimaryGeneratedColumn() id: number;
  @Column() sku: string;
}

@Injectable()
class Orders {
  constructor(private readonly dataSource: DataSource) {}

  place() {
    return this.dataSource.getRepository(Order).save({ sku: 'book' }); // the write
  }
}

@Controller()
class SoundController {
  constructor(private readonly orders: Orders) {}

  @Post('orders')
  @Idempotent('orders.create')
  create() {
    return this.orders.place();
  }

  @Post('drafts')
  draft() {
    return this.orders.place();
  }
}

const state = {
  url: '',
  isSignedIn: true,
  hasFollower: false,
  batch: undefined as Promise<unknown> | undefined,
};

async function until(check: () => unknown) {
  while (!check()) await sleep(5);
}

@Controller()
class FaultyController {
  constructor(private readonly orders: Orders) {}

  @Put('orders')
  replace() {
    return this.orders.place();
  }

  @Post('logout')
  @UseGuards({ canActivate: () => state.isSignedIn })
  logOut() {
    state.isSignedIn = false;
  }

  @Post('payments')
  @Idempotent('payments.create')
  async pay() {
    await this.orders.place();
    await fetch(`${state.url}/provider`, { method: 'POST' }); // the call
  }

  @Post('login')
  @Idempotent('login')
  async logIn() {
    await this.orders.place();
    throw new UnauthorizedException();
  }

  @Post('batch')
  @Idempotent('batch')
  async lead() {
    await (state.batch = this.orders.place());
    await until(() => state.hasFollower);
  }

  @Get('batch')
  async follow() {
    await until(() => state.batch);
    await state.batch!.then(() => (state.hasFollower = true));
  }
}

function siteOf(comment: string) {
  const lines = readFileSync('suite.ts', 'utf8').split('\n');
  return `suite.ts:${lines.findIndex((line) => line.endsWith(`// ${comment}`)) + 1}`;
}

describe.each([ExpressAdapter, FastifyAdapter])('under %p', (Adapter) => {
  let app: INestApplication;
  afterEach(() => app.close());

  async function start(controller: Type) {
    const entities = [Order, ...idempotencyEntities];
    const module = await Test.createTestingModule({
      imports: [
        TypeOrmModule.forRoot({ type: 'sqljs', entities, synchronize: true, retryAttempts: 0 }),
        IdempotencyModule.forRoot({ everyRoute: true, account: () => 'alice' }),
      ],
      controllers: [controller],
      providers: [Orders],
    }).compile();
    app = module.createNestApplication(new Adapter());
    const check = checkRetries(app);
    await app.init();
    if (Adapter === FastifyAdapter) await app.getHttpAdapter().getInstance().ready();
    return check;
  }

  it('finds nothing in a sound app', async () => {
    const check = await start(SoundController);
    await request(app.getHttpServer()).post('/orders').send({ sku: 'book' }).expect(201);
    await request(app.getHttpServer()).post('/drafts').type('form').send('sku=book').expect(201);

    check.assertSafe();
    expect(await app.get(DataSource).manager.count(Order)).toBe(2);
    expect(check.report()).toMatch(/orders .* replayed\n.*drafts .* can take @Idempotent$/);
  });

  it('finds each kind in a faulty one', async () => {
    const check = await start(FaultyController);
    await app.listen(0, '127.0.0.1');
    Object.assign(state, {
      url: await app.getUrl(),
      isSignedIn: true,
      hasFollower: false,
      batch: undefined,
    });
    const http = request(state.url);
    await http.put('/orders').expect(200);
    await http.post('/logout').expect(201);
    await http.post('/payments').expect(201);
    await http.post('/login').expect(401);
    await Promise.all([http.post('/batch').expect(201), http.get('/batch').expect(200)]);

    expect(check.findings().map(Object.values)).toEqual([
      ['PUT /orders', 'unprotected', expect.stringContaining(siteOf('the write'))],
      ['POST /logout', 'not-replayed', expect.stringContaining('FaultyController.logOut')],
      ['POST /payments', 'call-in-transaction', expect.stringContaining(siteOf('the call'))],
      ['POST /login', 'undone-write', expect.stringContaining(siteOf('the write'))],
      ['GET /batch', 'shared-work', expect.stringContaining(siteOf('the write'))],
    ]);
    expect(() => check.assertSafe()).toThrow('POST /login: undone-write');
  });
});
