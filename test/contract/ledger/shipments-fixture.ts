import {
  Body,
  Controller,
  Delete,
  HttpCode,
  HttpException,
  Injectable,
  Param,
  Post,
} from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { expireKey } from 'nestjs-typeorm-idempotency/testing';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import type { AppOptions, Call, HttpClient, Reply, TestApp } from '../../support/index.js';

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
export const POLICIES = ['reject', 'hold', 'reconcile'] as const;
export const signed = { by: 'support-7', reason: 'Ticket 4411' };

/** The effect that the tests count. */
@Entity('shipment')
export class Shipment {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar', { length: 255, nullable: true }) order: string;
}

@Injectable()
export class ShipmentsFixture {
  /** Runs once, in the next attempt, after its write. */
  next?: () => unknown;

  constructor(@InjectRepository(Shipment) readonly shipments: Repository<Shipment>) {}

  async ship({ order = null, fail, note }) {
    const { id } = await this.shipments.save({ order });
    const { next } = this;
    this.next = undefined;
    await next?.();
    if (fail) throw new HttpException('Not shipped', fail);
    return { id, note };
  }
}

const ledger = { id: (request) => request.body?.order, reference: (shipment) => shipment.id };

/** Each operation has the name of its path. */
@Controller()
export class ShipmentsController {
  constructor(
    private readonly fixture: ShipmentsFixture,
    private readonly operations: OperationLedger,
  ) {}

  @Post('execute')
  @Idempotent('execute')
  execute(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('reject')
  @Idempotent('reject', { ledger })
  reject(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('hold')
  @Idempotent('hold', { ledger, afterWindow: 'hold' })
  hold(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('reconcile')
  @Idempotent('reconcile', { ledger, afterWindow: 'reconcile' })
  reconcile(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('lifelong')
  @Idempotent('lifelong', {
    ledger: { ...ledger, retention: { afterRelease: '30d' } },
    afterWindow: 'reconcile',
  })
  lifelong(@Body() body) {
    return this.fixture.ship(body);
  }

  @Delete('lifelong/:id')
  @HttpCode(204)
  @Idempotent('remove')
  async remove(@Param('id') id: string, @Body() body) {
    await this.fixture.shipments.delete(id);
    await this.operations.release({ account: 'alice', operation: 'lifelong', reference: id });
    if (body?.fail) throw new HttpException('Not removed', body.fail);
  }

  @Post('docks/:dock')
  @Idempotent('docks', { ledger })
  dock(@Body() body) {
    return this.fixture.ship(body);
  }

  @Post('selective')
  @Idempotent('selective', { ledger, fingerprint: (request) => request.body.weight })
  selective(@Body() body) {
    return this.fixture.ship(body);
  }
}

export function shipmentsOptions(options: AppOptions = {}): AppOptions {
  return {
    entities: [Shipment],
    controllers: [ShipmentsController],
    ...options,
    providers: [ShipmentsFixture, ...(options.providers ?? [])],
    idempotency: options.idempotency !== false && {
      routes: { path: 'idempotency', guards: [] },
      sweepInterval: false,
      ...options.idempotency,
    },
  };
}

export const ledgerOf = (app: TestApp) => app.nest.get(OperationLedger);
export const named = (operation: string, key: string) => ({ account: 'alice', operation, key });
export const expire = (app: TestApp, operation: string, key: string) =>
  expireKey(app.nest, named(operation, key));
export const firstSent = (time: number) => ({
  'idempotency-first-sent': new Date(time).toUTCString(),
});
export const withIntent = (call: Call, key: string, intent: string): Call => ({
  ...call,
  key,
  headers: { ...call.headers, 'idempotency-intent': intent },
});

export async function statusOf(app: HttpClient, operation: string, key: string, account = 'alice') {
  return (await app.get(`/idempotency/operations/${operation}/${key}`, { account })).json;
}

/** A reply in a word or two: `201`, `201 replayed`, `201 reconciled`, `422 key_expired`. */
export function gist(reply: Reply): string {
  if (reply.replayed) return `${reply.status} replayed`;
  if (reply.headers['idempotent-reconciled'] === 'true') return `${reply.status} reconciled`;
  if (!reply.headers['content-type']?.includes('problem+json')) return String(reply.status);
  return `${reply.status} ${reply.json.code.replace('idempotency_', '')}`;
}

export const send = async (app: HttpClient, operation: string, call: Call) =>
  gist(await app.post(`/${operation}`, call));

const TIMES = {
  IdempotencyRecord: ['expiresAt'],
  IdempotencyEntry: ['acceptedAt', 'retainUntil', 'sweepAt', 'attentionSince'],
  IdempotencyIntent: ['issuedAt', 'expiresAt'],
  IdempotencyDecision: ['decidedAt'],
  IdempotencyHorizon: ['recognizedSince'],
  IdempotencyGap: ['startsAt', 'endsAt', 'declaredAt'],
};

/** Lets time pass, by moving everything that is stored into the past. */
export async function age({ dataSource }: TestApp, by: number): Promise<void> {
  for (const [entity, columns] of Object.entries(TIMES)) {
    const { tableName } = dataSource.getMetadata(entity);
    const escaped = columns.map((column) => dataSource.driver.escape(column));
    const changes = escaped.map((column) => `${column} = ${column} - ${by}`);
    await dataSource.query(`UPDATE ${tableName} SET ${changes.join(', ')}`);
  }
}

/** Leaves a ledger that has seen nothing, and was turned on at `since`. */
export async function reset({ dataSource }: TestApp, since = Date.now()): Promise<void> {
  for (const { tableName } of dataSource.entityMetadatas) {
    if (tableName !== 'idempotency_horizon') await dataSource.query(`DELETE FROM ${tableName}`);
  }
  const column = dataSource.driver.escape('recognizedSince');
  await dataSource.query(`UPDATE idempotency_horizon SET ${column} = ${since}`);
}
