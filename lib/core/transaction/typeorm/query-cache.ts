import type { DataSource } from 'typeorm';
import type { Overrides } from './overrides.js';

export interface CacheWatcher {
  /** Whether what this runner reads may yet be rolled back. */
  readsUncommitted(runner: unknown): boolean;
  /** The caller's attempt, if it runs in one. */
  attempt(): object | undefined;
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

  // Until the commit, another request can fill an evicted entry again with the old rows.
  const evictors = new WeakSet<object>();
  const evictAgain = (evict: () => unknown): void => {
    const attempt = watcher.attempt();
    if (attempt) evictors.add(attempt);
    watcher.afterCommit(evict);
  };
  const get = cache.getFromCache.bind(cache);
  overrides.set(cache, 'getFromCache', async (...args: Parameters<typeof get>) => {
    const attempt = watcher.attempt();
    return attempt && evictors.has(attempt) ? undefined : get(...args);
  });
  const remove = cache.remove.bind(cache);
  overrides.set(cache, 'remove', (...args: Parameters<typeof remove>) => {
    evictAgain(() => remove(args[0]));
    return remove(...args);
  });
  const clear = cache.clear.bind(cache);
  overrides.set(cache, 'clear', (...args: Parameters<typeof clear>) => {
    evictAgain(() => clear());
    return clear(...args);
  });
}
