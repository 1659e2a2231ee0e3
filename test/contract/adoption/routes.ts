// The stage, with routes for more of the decorator's options, and a counter beside its notes.
import { Body, Controller, Inject, Post, Res } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { Column, Entity, PrimaryColumn } from 'typeorm';
import { type AppOptions, databases, type DatabaseName } from '../../support/index.js';
import { type Handler, Note, type Stage, StageController, useStage } from '../transaction/stage.js';

/** The same handler without the decorator, and with it. */
export const ROUTES = ['/plain', '/attempt'];

export const postgresOnly = databases.filter((database) => database === 'postgres');

@Entity('counter')
export class Counter {
  @PrimaryColumn('int') id: number;
  @Column('int') value: number;
}

@Controller()
class OptionsController {
  @Inject(ModuleRef) modules: ModuleRef;

  @Post('ambient')
  @Idempotent('stage.ambient', { ambient: true })
  ambient(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('not-ambient')
  @Idempotent('stage.not-ambient', { ambient: false })
  notAmbient(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('not-ambient-ledger')
  @Idempotent('stage.not-ambient-ledger', { ambient: false, ledger: true })
  notAmbientLedger(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('serializable-ledger')
  @Idempotent('stage.serializable-ledger', { isolation: 'SERIALIZABLE', ledger: true })
  serializableLedger(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('answers-itself')
  async answersItself(@Body('handler') handler: number, @Res() response) {
    await this.run(handler);
    response.status(201).send('done');
  }

  @Post('ledger')
  @Idempotent('stage.ledger', { ledger: true })
  ledger(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('external')
  @Idempotent('stage.external', { ledger: { external: { authority: 'mail', window: 0 } } })
  external(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('keeping')
  @Idempotent('stage.keeping', { keepWrites: (status) => status < 500 })
  keeping(@Body('handler') handler: number) {
    return this.run(handler);
  }

  @Post('recording')
  @Idempotent('stage.recording', { record: (status) => status < 500, keepWrites: () => true })
  recording(@Body('handler') handler: number) {
    return this.run(handler);
  }

  private run(handler: number) {
    return this.modules.get(StageController).plain(handler);
  }
}

/** Each test starts with the counters 1 and 2 at zero. */
export function useRoutes(database: DatabaseName, options: AppOptions = {}): Stage {
  const app = useStage(
    { database },
    {
      ...options,
      entities: [Note, Counter, ...(options.entities ?? [])],
      controllers: [OptionsController, ...(options.controllers ?? [])],
      // So that a busy machine does not turn a burst into 503s.
      idempotency: { connectionTimeout: '30s', timeout: '30s', ...options.idempotency },
    },
  );
  const zeros = () => [1, 2].map((id) => ({ id, value: 0 }));
  beforeEach(() => app.dataSource.manager.save(Counter, zeros()));
  return app;
}

export async function counterValue(app: Stage, id = 1): Promise<number> {
  return (await app.dataSource.manager.findOneByOrFail(Counter, { id })).value;
}

/** Sends `count` requests at once, and gives their statuses from lowest to highest. */
export async function playMany(
  app: Stage,
  route: string,
  count: number,
  handler: (injected: Parameters<Handler>[0], n: number) => unknown,
): Promise<number[]> {
  const replies = await Promise.all(
    Array.from({ length: count }, (_, n) => app.play((injected) => handler(injected, n), route)),
  );
  return replies.map(({ status }) => status).sort();
}
