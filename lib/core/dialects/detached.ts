import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * Runs work that serves every request outside the async context of any. A promise that is settled
 * in one request's context would otherwise make its owner depend on that request.
 */
export const detached = AsyncLocalStorage.snapshot();
