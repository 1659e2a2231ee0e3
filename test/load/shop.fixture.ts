import { Body, Controller, Inject, Post } from '@nestjs/common';
import { EffectHandler, Idempotent } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { fixtureInput, serveFixture } from '../support/index.js';
import { Purchase, shopOptions } from './shop.js';

@Controller()
class ExportsController {
  constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

  /** Streams a row of `rowBytes` for each purchase. */
  @Post('exports')
  @Idempotent('exports')
  async export(@Body() { rowBytes, writesFirst, writesWhileReading }) {
    const { manager } = this.dataSource;
    if (writesFirst) await manager.insert(Purchase, { name: 'export begun' });
    const rows = await manager
      .createQueryBuilder(Purchase, 'purchase')
      .select(`REPEAT(purchase.name, ${rowBytes})`, 'text')
      .where({ name: 'x' })
      .stream();
    let [count, bytes] = [0, 0];
    for await (const { text } of rows) {
      bytes += text.length;
      if (writesWhileReading && count++ % 500 === 0) {
        await manager.insert(Purchase, { name: 'export going on' });
      }
    }
    return { bytes };
  }
}

/** Its presence makes the worker poll. */
@EffectHandler('receipt', { authority: 'mail', window: 0 })
class ReceiptMail {
  deliver() {}
}

await serveFixture(
  shopOptions({ controllers: [ExportsController], providers: [ReceiptMail], ...fixtureInput() }),
);
