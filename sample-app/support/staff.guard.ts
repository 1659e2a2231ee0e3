import {
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Request, Response } from 'express';

export interface StaffRequest extends Request {
  staff: string;
}

/** A stand-in for real authentication. It is HTTP Basic, so that a browser asks for the password. */
@Injectable()
export class StaffGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const http = context.switchToHttp();
    const request = http.getRequest<StaffRequest>();
    const [, credentials = ''] = /^Basic +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    const [, name] =
      /^([^:\s]{1,64}):support$/.exec(Buffer.from(credentials, 'base64').toString()) ?? [];
    if (!name) {
      http.getResponse<Response>().setHeader('WWW-Authenticate', 'Basic realm="Shop support"');
      throw new UnauthorizedException('Sign in under any name, with the password "support".');
    }
    request.staff = name;
    return true;
  }
}
