import fastifyCookie from '@fastify/cookie';
import { Controller, type ExecutionContext, Post, Res, UseGuards } from '@nestjs/common';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { httpTargets, Order, Orders, withOrders } from '../../contract/http/orders.js';
import { describeEach, useApp } from '../../support/index.js';

const visits = {
  canActivate(context: ExecutionContext) {
    context.switchToHttp().getResponse().cookie('visit', randomUUID());
    return true;
  },
};

@Controller()
class Auth {
  constructor(private readonly orders: Orders) {}

  @Post('login')
  @UseGuards(visits)
  @Idempotent('login')
  async login(@Res({ passthrough: true }) response) {
    await this.orders.place();
    response.cookie('session', randomUUID(), { httpOnly: true }).cookie('theme', 'dark');
  }
}

const cases = httpTargets.flatMap((target) =>
  (target.platform === 'fastify' ? ['before', 'after'] : ['before']).map((plugin) => ({
    ...target,
    plugin,
  })),
);

describeEach(cases, "a login's retry", (target) => {
  const app = useApp(target, {
    ...withOrders,
    controllers: [Auth],
    async configure(nest) {
      if (target.platform !== 'fastify') return;
      // A testing module adds the module's hooks at `init`, and a real app before any plugin's.
      if (target.plugin === 'after') await nest.init();
      await nest.getHttpAdapter().getInstance().register(fastifyCookie);
    },
  });

  it("gets the handler's cookies again, and the guard's afresh", async () => {
    const logIn = async () => (await app.post('/login', { key: 'k' })).headers['set-cookie'];
    const [[visit, ...own], [nextVisit, ...replayed]] = [await logIn(), await logIn()];

    expect(own).toEqual([/^session=.*HttpOnly/, /^theme=dark/].map(expect.stringMatching));
    expect(replayed).toEqual(own);
    expect([visit, nextVisit]).toEqual(Array(2).fill(expect.stringMatching(/^visit=/)));
    expect(nextVisit).not.toBe(visit);
    expect(await app.count(Order)).toBe(1);
  });
});
