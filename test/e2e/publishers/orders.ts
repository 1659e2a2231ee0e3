import { Controller, Param, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';
import { deferred, Gate, type TestApp } from '../../support/index.js';

@Entity('publisher_order')
export class Order {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') ref: string;
}

const handlers = new Map<string, () => unknown>();

@Controller()
export class OrdersController {
  @Post('ambient/:id')
  @Idempotent('ambient')
  ambient(@Param('id') id: string) {
    return handlers.get(id)!();
  }

  @Post('bare/:id')
  @Idempotent('bare', { ambient: false })
  bare(@Param('id') id: string) {
    return handlers.get(id)!();
  }

  @Post('plain/:id')
  plain(@Param('id') id: string) {
    return handlers.get(id)!();
  }
}

interface HandOver {
  route: string;
  commits: boolean;
  publish(order: Order): Promise<unknown>;
  /** Called after `publish`, while the other request's attempt is still open. */
  look(): Promise<unknown>;
}

export function ordersOf(app: TestApp) {
  /** Runs `handler` as a route, which is a protected one by default. */
  function handle(handler: () => unknown, route = 'ambient') {
    const key = randomUUID();
    handlers.set(key, handler);
    return app.post(`/${route}/${key}`, { key });
  }
  const save = (ref = 'any') => app.dataSource.getRepository(Order).save({ ref });

  /** A request has its order saved in another's attempt, as by a shared queue, and publishes it. */
  async function saveInAnother({ route, commits, publish, look }: HandOver) {
    const [started, open, called] = [new Gate(), new Gate(), deferred()];
    let handBack: (order: Order) => void;
    const other = handle(async () => {
      await started.pass();
      await save('handed over').then(handBack);
      await open.pass();
      if (!commits) throw new Error('No.');
    });
    await started.reached;
    const reply = handle(async () => {
      const saved = new Promise<Order>((resolve) => (handBack = resolve));
      started.open();
      const published = publish(await saved);
      called.resolve();
      await published;
    }, route);
    await called.promise;
    const seen = await look();
    open.open();
    await other;
    return { status: (await reply).status, seen };
  }

  return { handle, save, saveInAnother };
}
