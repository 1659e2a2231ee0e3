import { Body, Controller, Inject, Post } from '@nestjs/common';
import { Idempotent, OperationLedger } from 'nestjs-typeorm-idempotency';
import { DataSource } from 'typeorm';
import { Note } from '../contract/transaction/stage.js';
import { checkpoint, serveFixture } from '../support/index.js';

@Controller()
class NotesController {
  @Inject(DataSource) dataSource: DataSource;

  @Post('plain')
  @Idempotent('plain', { ambient: false })
  async plain(@Body() { text, stopsInside }) {
    await this.dataSource.transaction(async (manager) => {
      await manager.insert(Note, { text });
      if (stopsInside) await checkpoint(text);
    });
    if (!stopsInside) await checkpoint(text);
  }

  @Post('ledger')
  @Idempotent('ledger', { ambient: false, ledger: { id: ({ body }) => body.text } })
  ledger(@Body() body) {
    return this.plain(body);
  }
}

await serveFixture(
  { entities: [Note], controllers: [NotesController] },
  {
    status: (app, operation, key) =>
      app.nest.get(OperationLedger).find({ account: 'alice', operation, key }),
    texts: async ({ dataSource }) => (await dataSource.manager.find(Note)).map(({ text }) => text),
  },
);
