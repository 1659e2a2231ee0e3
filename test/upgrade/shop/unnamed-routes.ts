import { Controller, Module, Patch, Post, Put, Version } from '@nestjs/common';
import { RouterModule } from '@nestjs/core';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { CENTURY, Sales } from './sales.js';

export const LONG_PATH = 'a-path-that-is-longer-than-the-column/'.repeat(3);

/** What format 2 added. It is a function because the code of format 1 refuses these decorators. */
export function unnamedRoutes() {
  @Controller('carts')
  class Carts {
    constructor(private readonly sales: Sales) {}

    @Post()
    create() {
      return this.sales.make();
    }

    @Patch(':cartId/items/:id')
    change() {
      return this.sales.make();
    }

    @Post(':id/pay')
    @Version('2')
    pay() {
      return this.sales.make();
    }

    @Post(':id/ship')
    @Version(['2', '3'])
    ship() {
      return this.sales.make();
    }

    @Post([':id/close', ':id/end'])
    close() {
      return this.sales.make();
    }

    @Post('files/*path')
    attach() {
      return this.sales.make();
    }

    @Post(`${LONG_PATH}:id`)
    long() {
      return this.sales.make();
    }

    @Put(':id')
    @Idempotent()
    replace() {
      return this.sales.make();
    }

    @Post(':id/settle')
    @Idempotent({ window: 1, afterWindow: 'reconcile', ledger: { retention: CENTURY } })
    settle() {
      return this.sales.make();
    }

    @Post('sign-up')
    @Idempotent('users.signUp', { account: 'anonymous' })
    signUp() {
      return this.sales.make();
    }

    @Post('donate')
    @Idempotent({ account: 'anonymous', window: 1, afterWindow: 'reconcile' })
    donate() {
      return this.sales.make();
    }

    @Post('import')
    @Idempotent({ header: 'X-Request-Id', keyPattern: /^[\w:.]+$/, account: () => 'importer' })
    import() {
      return this.sales.make();
    }
  }

  @Controller('refunds')
  @Idempotent()
  class Refunds {
    constructor(private readonly sales: Sales) {}

    @Post(':id')
    refund() {
      return this.sales.make();
    }
  }

  @Controller({ path: 'credits', host: ':tenant.example.test' })
  class Credits extends Refunds {}

  @Controller('stock')
  class Stock extends Refunds {}

  @Module({ controllers: [Stock] })
  class South {}

  @Module({ controllers: [Stock] })
  class North {}

  @Controller('reports')
  class Reports extends Refunds {}

  @Module({ controllers: [Reports] })
  class Admin {}

  const router = RouterModule.register([
    { path: 'south', module: South },
    { path: 'north', module: North },
    { path: 'teams/:team', children: [{ path: 'admin', module: Admin }] },
  ]);
  return { controllers: [Carts, Refunds, Credits], imports: [South, North, Admin, router] };
}
