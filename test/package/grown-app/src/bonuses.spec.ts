import { Test } from '@nestjs/testing';
import { getRepositoryToken } from '@nestjs/typeorm';
import { IdempotencyTestingModule } from 'nestjs-typeorm-idempotency/testing';
import { BonusesController } from './bonuses.js';
import { User, UsersService } from './users.js';

it("passes the app's own test of a controller, with a mocked repository", async () => {
  const user = { id: 7, credits: 0 };
  const users = { increment: async () => user.credits++, findOneByOrFail: async () => user };
  const module = await Test.createTestingModule({
    imports: [IdempotencyTestingModule],
    controllers: [BonusesController],
    providers: [UsersService, { provide: getRepositoryToken(User), useValue: users }],
  }).compile();

  expect(await module.get(BonusesController).grant({ user }, 'may')).toEqual({ id: 7, credits: 1 });
  expect(module.get(IdempotencyTestingModule).enqueued).toEqual([
    { name: 'mail', payload: { to: 7 } },
  ]);
});
