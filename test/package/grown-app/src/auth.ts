import {
  Body,
  Controller,
  Injectable,
  Module,
  Post,
  Req,
  UnauthorizedException,
  type ExecutionContext,
} from '@nestjs/common';
import { APP_GUARD, Reflector } from '@nestjs/core';
import { JwtModule, JwtService } from '@nestjs/jwt';
import { SkipIdempotency } from 'nestjs-typeorm-idempotency';
import { randomUUID } from 'node:crypto';
import { Public } from './public.js';
import { Credentials, UsersModule, UsersService } from './users.js';

@Injectable()
class JwtGuard {
  constructor(
    private readonly reflector: Reflector,
    private readonly jwt: JwtService,
  ) {}

  async canActivate(context: ExecutionContext) {
    if (this.reflector.get('public', context.getHandler())) return true;
    const request = context.switchToHttp().getRequest();
    const token = request.headers.authorization?.replace('Bearer ', '');
    request.user = await this.jwt.verifyAsync(token).catch(() => {
      throw new UnauthorizedException();
    });
    return true;
  }
}

@Controller('auth')
@SkipIdempotency()
class AuthController {
  constructor(
    private readonly users: UsersService,
    private readonly jwt: JwtService,
  ) {}

  @Post('login')
  @Public()
  async logIn(@Body() credentials: Credentials) {
    const user = await this.users.verify(credentials);
    if (!user) throw new UnauthorizedException();
    return this.refresh({ user });
  }

  @Post('refresh')
  refresh(@Req() { user }) {
    return { token: this.jwt.sign({ id: user.id }, { jwtid: randomUUID() }) };
  }
}

@Module({
  imports: [UsersModule, JwtModule.register({ secret: randomUUID() })],
  controllers: [AuthController],
  providers: [{ provide: APP_GUARD, useClass: JwtGuard }],
})
export class AuthModule {}
