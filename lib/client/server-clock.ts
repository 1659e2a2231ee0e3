import { parseHttpDate } from '../protocol/http-date.js';
import type { History } from './history.js';
import type { Instruction } from './instruction.js';

/** `Date` drops the milliseconds, and a busy server goes on using the last second's. */
const DATE_LAG = 2000;

/** The server's time, from its `Date` headers. Where in doubt, it takes an instruction to be older. */
export class ServerClock {
  /** How far the server is ahead, once a reply has shown it. */
  offset?: number;

  observe(date: string | null, sentAt: number): void {
    const time = parseHttpDate(date ?? '');
    if (time === undefined) return;
    const least = time - Date.now();
    const most = time + DATE_LAG - sentAt;
    // An offset that still fits is kept, so clocks that agree are not set apart by the rounding.
    this.offset = [0, this.offset ?? 0].find((each) => each >= least && each <= most) ?? least;
  }

  now(): number {
    return Date.now() + (this.offset ?? 0);
  }

  /** When the instruction was prepared, on this clock. The caller's may have been set since. */
  preparedTimeOf({ preparedAt, clockOffset }: Instruction, { preparedTick }: History): number {
    const stamp = new Date(preparedAt).getTime();
    const offset = this.offset ?? 0;
    if (preparedTick === undefined) return stamp + Math.min(offset, clockOffset ?? 0);

    // `performance.now()` cannot be set back, but stops while a device sleeps, so both clocks are used.
    const setBack = performance.now() - preparedTick - (Date.now() - stamp);
    return stamp + offset - (setBack > 1000 ? setBack : 0);
  }
}
