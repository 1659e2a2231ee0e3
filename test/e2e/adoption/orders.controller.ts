import { Body, Controller, HttpException, Inject, Post } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { EntityManager } from 'typeorm';
import { Note } from '../../contract/transaction/stage.js';

export const ORDER_ROUTES = ['/plain', '/attempt', '/isolated', '/ledger'];

/** One service on several routes. It reads, writes twice, catches a duplicate, and may then throw. */
@Controller()
export class OrdersController {
  @Inject(EntityManager) manager: EntityManager;

  @Post('plain')
  async plain(@Body() { text, status }) {
    await this.manager.countBy(Note, { text });
    const order = await this.manager.save(Note, { text });
    await this.manager.insert(Note, { text: `${text} line` });
    await this.manager.insert(Note, { text }).catch(() => undefined);
    if (status) throw new HttpException('Refused.', status);
    return { id: order.id };
  }

  @Post('attempt')
  @Idempotent('orders.attempt')
  attempt(@Body() body) {
    return this.plain(body);
  }

  @Post('isolated')
  @Idempotent('orders.isolated', { isolation: 'REPEATABLE READ' })
  isolated(@Body() body) {
    return this.plain(body);
  }

  @Post('ledger')
  @Idempotent('orders.ledger', { ledger: true })
  ledger(@Body() body) {
    return this.plain(body);
  }
}
