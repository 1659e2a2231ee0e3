import { until } from '../../support/index.js';

/** Lets a test end the timers of one `duration` early. `jest.restoreAllMocks()` undoes it. */
export function shortenTimers(duration: number) {
  const { setTimeout, clearTimeout } = globalThis;
  const running = new Map<unknown, () => void>();
  jest.spyOn(globalThis, 'setTimeout').mockImplementation((callback, delay, ...args) => {
    const timer = setTimeout(callback, delay, ...args);
    if (delay === duration) running.set(timer, () => callback(...args));
    return timer;
  });
  jest.spyOn(globalThis, 'clearTimeout').mockImplementation((timer) => {
    running.delete(timer);
    clearTimeout(timer);
  });

  return {
    count: () => running.size,
    /** Waits for such a timer, and fires each that is running. */
    async pass() {
      await until(() => running.size > 0);
      for (const [timer, fire] of [...running]) {
        globalThis.clearTimeout(timer as NodeJS.Timeout);
        fire();
      }
    },
  };
}
