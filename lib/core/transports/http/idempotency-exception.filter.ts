import { Catch, Inject, Optional, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { IdempotencyError } from '../../idempotency.error.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import type { StoredResponse } from '../../operation/delivery.js';
import { grpcErrorFor, isGrpcMetadata } from '../messages/grpc-errors.js';
import { problemFor } from './answers.js';
import { send, type PlatformResponse } from './platform.js';

const BRAND = Symbol.for('nestjs-typeorm-idempotency.ready-response');

/** Thrown, since Nest would serialize and send whatever an interceptor emits. */
export class ReadyResponse {
  readonly [BRAND] = true;

  /** Without a `response`, the answer has been sent, and Nest only has to stop. */
  constructor(readonly response?: StoredResponse) {}

  static [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

/**
 * Sends the module's errors as RFC 9457 problems, and replays as stored. It catches nothing else,
 * so the app's errors keep the app's format. Bound to a method, it comes before the app's catch-all.
 */
@Catch(IdempotencyError, ReadyResponse)
export class IdempotencyExceptionFilter implements ExceptionFilter {
  constructor(@Optional() @Inject(OPTIONS) private readonly options?: IdempotencyModuleOptions) {}

  catch(exception: IdempotencyError | ReadyResponse, host: ArgumentsHost): unknown {
    if (BRAND in exception) {
      return exception.response && send(host.switchToHttp().getResponse(), exception.response);
    }
    switch (host.getType<string>()) {
      case 'http': {
        const problem = problemFor(exception, { ...this.options, request: host.getArgByIndex(0) });
        return send(host.switchToHttp().getResponse<PlatformResponse>(), problem);
      }
      case 'rpc': {
        const context = host.switchToRpc().getContext<unknown>();
        return throwError(() =>
          isGrpcMetadata(context) ? grpcErrorFor(exception, context) : exception.getResponse(),
        );
      }
      case 'graphql': {
        // A plain error: Nest's Apollo driver gives an HttpException a code of its own.
        const { code, message, operationStatus } = exception;
        const extensions = { code, status: exception.getStatus(), operationStatus };
        throw Object.assign(new Error(message), { extensions });
      }
      default:
        throw exception;
    }
  }
}
