import * as timers from 'node:timers';

/**
 * For the short waits of an ordinary request. They are taken as the module loads, since an app's
 * test may later put fake timers in their place, and its requests would then never be answered.
 */
export const { clearTimeout, setImmediate, setTimeout } = timers;
