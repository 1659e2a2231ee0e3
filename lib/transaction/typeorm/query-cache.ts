import type { DataSource } from 'typeorm';
import type { Overrides } from './overrides.js';

export interface CacheWatcher {
  /** Whether what this runner reads may yet be rolled back. */
  readsUncommitted(runner: unknown): boolean;
  /** Calls `callback` once the caller's attempt has committed. Outside one it does nothing. */
  afterCommit(callback: () => unknown): void;
}

/** A cache in the database rolls back with the attempt. Any other needs telling. */
export function guardQueryCache(
  { queryResultCache: cache, options }: DataSource,
  overrides: Overrides,
  watcher: CacheWatcher,
): void {
  const { provider, type = 'database' } = typeof options.cache === 'object' ? options.cache : {};
  if (!cache || (!provider && type === 'database')) return;

  const store = cache.storeInCache.bind(cache);
  overrides.set(cache, 'storeInCache', async (...args: Parameters<typeof store>) => {
    if (!watcher.readsUncommitted(args[2])) await store(...args);
  });

  // Until the commit, another request can fill the entry again with the old rows.
  const remove = cache.remove.bind(cache);
  overrides.set(cache, 'remove', (...args: Parameters<typeof remove>) => {
    watcher.afterCommit(() => remove(args[0]));
    return remove(...args);
  });
  const clear = cache.clear.bind(cache);
  overrides.set(cache, 'clear', (...args: Parameters<typeof clear>) => {
    watcher.afterCommit(() => clear());
    return clear(...args);
  });
}
