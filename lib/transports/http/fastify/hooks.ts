import type { AbstractHttpAdapter } from '@nestjs/core';
import { onError, onSend } from './buffered-fastify-response.js';
import { watchParts } from './multipart.js';

export function addFastifyHooks(adapter: AbstractHttpAdapter): void {
  const fastify = adapter.getInstance<{ addHook(name: string, hook: unknown): void }>();
  fastify.addHook('preParsing', watchParts);
  fastify.addHook('onSend', onSend);
  fastify.addHook('onError', onError);
}
