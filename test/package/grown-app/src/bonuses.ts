import { Controller, ForbiddenException, Module, Param, Put, Req } from '@nestjs/common';
import { EffectHandler, EffectOutbox, IdempotencyService } from 'nestjs-typeorm-idempotency';
import { DataSource, Entity, PrimaryColumn } from 'typeorm';
import { UsersModule, UsersService } from './users.js';

/** Left from the app's own attempt at the problem. */
@Entity('legacy_keys')
export class IdempotencyRecord {
  @PrimaryColumn() key: string;
}

@EffectHandler('mail', { authority: 'mailer', window: 0 })
class Mail {
  constructor(private readonly dataSource: DataSource) {}

  async deliver({ key }) {
    await this.dataSource.getRepository(IdempotencyRecord).insert({ key });
  }
}

@Controller('bonuses')
export class BonusesController {
  constructor(
    private readonly users: UsersService,
    private readonly idempotency: IdempotencyService,
    private readonly effects: EffectOutbox,
  ) {}

  @Put(':month')
  grant(@Req() { user }, @Param('month') key: string) {
    const job = { account: user.id, operation: 'bonus', key, ledger: true, record: () => true };
    return this.idempotency.run(job, async () => {
      if (key === 'never') throw new ForbiddenException('No such month');
      await this.effects.enqueue('mail', { to: user.id });
      return this.users.addCredit(user.id);
    });
  }
}

@Module({ imports: [UsersModule], controllers: [BonusesController], providers: [Mail] })
export class BonusesModule {}
