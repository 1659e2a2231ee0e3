import { All, Controller, Delete, Get, Patch, Post, Put } from '@nestjs/common';
import { Idempotent, listRoutes, SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { listRoutes as listRoutesInTests } from 'nestjs-typeorm-idempotency/testing';
import { describeEach, sqljsOnly, useApp } from '../../support/index.js';

@Controller('orders')
class OrdersController {
  @Get() list() {}
  @Post() @Idempotent('orders.create', { account: (request) => request.tenant }) create() {}
  @Patch(':id') change() {}
  @Put(':id') replace() {}
  @Delete(':id') @Idempotent({ account: 'anonymous', ambient: false }) remove() {}
  @Post('search') @SkipIdempotency() search() {}
  @All('proxy') proxy() {}
}

describeEach(sqljsOnly, 'listRoutes', (database) => {
  describe('under everyRoute', () => {
    let beforeStart;
    const app = useApp(
      { database },
      {
        controllers: [OrdersController],
        idempotency: { everyRoute: true, routes: { path: 'idempotency', guards: [] } },
        configure: (nest) => (beforeStart = listRoutes(nest.setGlobalPrefix('api'))),
      },
    );

    it("gives each of the app's write routes, with its terms or why it has none", () => {
      const unprotected = (route: string, method: string, reason: string) => ({
        route,
        handler: `OrdersController.${method}`,
        reason: expect.stringContaining(reason),
      });

      expect(listRoutes(app.nest)).toEqual([
        {
          route: 'POST /api/orders',
          handler: 'OrdersController.create',
          operation: 'orders.create',
          declaredBy: '@Idempotent',
          mode: 'transaction',
          account: 'function',
        },
        {
          route: 'PATCH /api/orders/:id',
          handler: 'OrdersController.change',
          operation: 'PATCH /api/orders/:id',
          declaredBy: 'everyRoute',
          mode: 'no-transaction',
          account: 'request.user',
        },
        unprotected('PUT /api/orders/:id', 'replace', 'Only a POST or PATCH'),
        {
          route: 'DELETE /api/orders/:id',
          handler: 'OrdersController.remove',
          operation: 'DELETE /api/orders/:id',
          declaredBy: '@Idempotent',
          mode: 'no-transaction',
          account: 'anonymous',
        },
        unprotected('POST /api/orders/search', 'search', '@SkipIdempotency'),
        unprotected('ALL /api/orders/proxy', 'proxy', '@All'),
      ]);
    });

    it('gives the same before the app starts, and from /testing', () => {
      expect(beforeStart).toEqual(listRoutesInTests(app.nest));
    });
  });

  describe('without everyRoute', () => {
    const app = useApp({ database }, { controllers: [OrdersController] });

    it('says that it is off', () => {
      expect(listRoutes(app.nest)[1].reason).toContain('everyRoute is off');
    });

    it('is summed up in the boot log', () => {
      expect(app.logs.filter(({ text }) => text.includes('protected'))).toEqual([
        {
          level: 'log',
          text: expect.stringMatching(
            /^2 routes are protected, 1 with a transaction\. 4 write routes are not\./,
          ),
        },
      ]);
    });
  });
});
