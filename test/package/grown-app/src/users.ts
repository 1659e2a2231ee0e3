import { Body, Controller, Get, Injectable, Module, Patch, Post, Req } from '@nestjs/common';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { Exclude } from 'class-transformer';
import { IsEmail, IsString } from 'class-validator';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { scryptSync } from 'node:crypto';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import { Public } from './public.js';

@Entity('users')
export class User {
  @PrimaryGeneratedColumn() id: number;
  @Column() email: string;
  @Column({ default: 0 }) credits: number;
  @Exclude() @Column() passwordHash: string;
}

export class Credentials {
  @IsEmail() email: string;
  @IsString() password: string;
}

const hashOf = ({ email, password }: Credentials) =>
  `scrypt-${scryptSync(password, email, 16, { N: 16 }).toString('hex')}`;

@Injectable()
export class UsersService {
  constructor(@InjectRepository(User) private readonly users: Repository<User>) {}

  signUp(credentials: Credentials) {
    const { email } = credentials;
    return this.users.save(this.users.create({ email, passwordHash: hashOf(credentials) }));
  }

  verify(credentials: Credentials) {
    return this.users.findOneBy({ email: credentials.email, passwordHash: hashOf(credentials) });
  }

  find(id: number) {
    return this.users.findOneByOrFail({ id });
  }

  async addCredit(id: number) {
    await this.users.increment({ id }, 'credits', 1);
    return this.find(id);
  }
}

@Controller('users')
class UsersController {
  constructor(private readonly users: UsersService) {}

  @Post()
  @Public()
  @Idempotent('users.sign-up', { account: 'anonymous' })
  signUp(@Body() credentials: Credentials) {
    return this.users.signUp(credentials);
  }

  @Get('me')
  me(@Req() request) {
    return this.users.find(request.user.id);
  }

  @Patch('me/credits')
  addCredit(@Req() request) {
    return this.users.addCredit(request.user.id);
  }
}

@Module({
  imports: [TypeOrmModule.forFeature([User])],
  controllers: [UsersController],
  providers: [UsersService],
  exports: [UsersService],
})
export class UsersModule {}
