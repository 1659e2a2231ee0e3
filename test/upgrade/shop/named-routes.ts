import {
  Body,
  ConflictException,
  Controller,
  type ExecutionContext,
  HttpCode,
  Post,
  Redirect,
  Res,
  StreamableFile,
  UseGuards,
} from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { CENTURY, Sales } from './sales.js';

/** Its record expires at once, so that the ledger's entry answers a retry. */
const LATE = { window: 1, afterWindow: 'reconcile', ledger: { retention: CENTURY } } as const;

export function signedInAs(user: object) {
  return {
    canActivate(context: ExecutionContext) {
      context.switchToHttp().getRequest().user = user;
      return true;
    },
  };
}

@Controller()
class Orders {
  constructor(private readonly sales: Sales) {}

  @Post('orders/:shelf')
  @Idempotent('orders.create')
  async order(@Body() body) {
    const sale = await this.sales.make();
    if (body?.sku === 'gone') throw new ConflictException('Sold out');
    return sale;
  }

  @Post('labels')
  @Idempotent('labels.print')
  async label() {
    await this.sales.make();
    return new StreamableFile(Buffer.from([0, 255, 128]), { type: 'image/png' });
  }

  @Post('receipts')
  @Idempotent('receipts.create')
  async receipt(@Res({ passthrough: true }) response) {
    const { id } = await this.sales.make();
    response.location(`/receipts/${id}`).set('x-receipt', ['a', 'b']).cookie('session', 's');
    return `It's a "receipt" \\ in ASCII\n`;
  }

  @Post('pings')
  @HttpCode(204)
  @Idempotent('pings.create')
  async ping() {
    await this.sales.make();
  }

  @Post('checkouts')
  @Redirect('/thanks', 303)
  @Idempotent('checkouts.create')
  async checkout() {
    await this.sales.make();
  }

  @Post('failures')
  @Idempotent('failures.create', { record: () => true })
  async fail(@Res({ passthrough: true }) response) {
    response.status(502);
    return this.sales.make();
  }

  @Post('webhooks')
  @Idempotent('webhooks.receive', {
    key: ({ body }) => body.id,
    fingerprint: ({ body }) => body.type,
  })
  webhook() {
    return this.sales.make();
  }

  @Post('members')
  @UseGuards(signedInAs({ id: 1, tenantId: 'a', roles: ['buyer'] }))
  @Idempotent('members.order')
  member() {
    return this.sales.make();
  }

  @Post('subjects')
  @UseGuards(signedInAs({ sub: 'auth|Zoë', iss: 'https://id.example.test' }))
  @Idempotent('subjects.order')
  subject() {
    return this.sales.make();
  }

  /** Two methods that share a name share its keys. */
  @Post('cards/:id/freeze')
  @Idempotent('cards.change')
  freeze() {
    return this.sales.make();
  }

  @Post(['cards/:id/unfreeze', 'cards/:id/thaw'])
  @Idempotent('cards.change')
  unfreeze() {
    return this.sales.make();
  }
}

@Controller()
class Payable {
  constructor(private readonly sales: Sales) {}

  @Post('record')
  @Idempotent('payable.record')
  record() {
    return this.sales.make();
  }

  @Post('entry')
  @Idempotent('payable.entry', LATE)
  entry() {
    return this.sales.make();
  }
}

@Controller({ path: 'invoices', host: ':tenant.example.test' })
class Invoices extends Payable {}

@Controller({ path: 'tickets', host: ['a.example.test', 'b.example.test'] })
class Tickets extends Payable {}

@Controller('fines')
class Fines extends Payable {}

@Controller('fees')
class Fees extends Payable {}

export const namedRoutes = [Orders, Invoices, Tickets, Fines, Fees];
