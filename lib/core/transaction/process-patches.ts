import { linkMutexHolders, loadAsyncMutex } from './async-mutex.js';
import { watchOutgoingCalls } from './outgoing-calls.js';
import { watchSharedWork } from './shared-work.js';
import { Overrides } from './typeorm/overrides.js';
import { watchRunners } from './typeorm/watched-runners.js';
import { logUnhandledRefusals } from './unhandled-refusals.js';

const overrides = new Overrides();
let apps = 0;

/**
 * Installs what must watch the whole process, once for all of its apps. The returned function
 * removes it when the last of them has closed.
 */
export async function patchProcess(): Promise<() => void> {
  const mutexes = await loadAsyncMutex();
  if (apps++ === 0) {
    logUnhandledRefusals(overrides);
    watchRunners(overrides);
    if (mutexes) linkMutexHolders(mutexes, overrides);
    overrides.onRestore(watchOutgoingCalls(overrides));
    overrides.onRestore(watchSharedWork());
  }
  return () => {
    if (--apps === 0) overrides.restore();
  };
}
