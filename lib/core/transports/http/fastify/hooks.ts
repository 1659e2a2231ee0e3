import type { AbstractHttpAdapter } from '@nestjs/core';
import { onError, onSend } from './reply.js';
import { watchParts } from './multipart.js';

export function addFastifyHooks(
  adapter: AbstractHttpAdapter,
  keyHeaders: ReadonlySet<string>,
): void {
  const fastify = adapter.getInstance<{ addHook(name: string, hook: unknown): void }>();
  fastify.addHook('preParsing', watchParts.bind(undefined, keyHeaders));
  fastify.addHook('onSend', onSend);
  fastify.addHook('onError', onError);
}
