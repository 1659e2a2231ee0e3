// A service that starts a write, does not await it, and throws.
import { Body, Controller, HttpException, Inject, Injectable, Post } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { EntityManager } from 'typeorm';
import { Note } from '../../contract/transaction/stage.js';
import { checkpoint, deferred, serveFixture } from '../../support/index.js';

let settled = deferred();

@Injectable()
class AuditService {
  @Inject(EntityManager) manager: EntityManager;
  @Inject(EventEmitter2) events: EventEmitter2;

  private readonly ways = {
    'a save()': (note) => this.manager.save(Note, note),
    'an insert()': (note) => this.manager.insert(Note, note),
    'a transaction()': (note) => this.manager.transaction((inner) => inner.save(Note, note)),
    'a listener': (note) => this.events.emitAsync('audit', note),
    'a save() whose error it wraps': (note) =>
      this.manager.save(Note, note).catch((cause) => {
        throw new Error('The audit failed.', { cause });
      }),
  };

  @OnEvent('audit', { suppressErrors: false })
  async onAudit(note) {
    await this.manager.save(Note, note);
  }

  async write(way: string, text: string) {
    await checkpoint('before the write');
    // Unlike a catch, this leaves a rejection unhandled.
    await this.ways[way]({ text }).finally(settled.resolve);
  }

  async refuse({ way, text, status, isBuggy }) {
    // On a busy machine the timeout can come first.
    await this.manager.insert(Note, { text: `${text} first` }).catch(() => undefined);
    await checkpoint('in the handler');
    void this.write(way, text);
    if (isBuggy)
      void checkpoint('the bug').then(() => Promise.reject(new Error("The app's own bug.")));
    throw status === 500 ? new Error('Failed on purpose.') : new HttpException('No.', status);
  }
}

@Controller()
class AuditController {
  @Inject(AuditService) audit: AuditService;

  @Post('plain')
  plain(@Body() body) {
    return this.audit.refuse(body);
  }

  @Post('attempt')
  @Idempotent('audit.attempt')
  attempt(@Body() body) {
    return this.audit.refuse(body);
  }

  @Post('hurried')
  @Idempotent('audit.hurried', { timeout: 400 })
  hurried(@Body() body) {
    return this.audit.refuse(body);
  }
}

await serveFixture(
  {
    entities: [Note],
    imports: [EventEmitterModule.forRoot()],
    controllers: [AuditController],
    providers: [AuditService],
  },
  {
    /** Node has dealt with an unhandled rejection by the next turn of its loop. */
    async outlive() {
      await settled.promise;
      settled = deferred();
      await nextTurn();
      return 'alive';
    },
  },
);
