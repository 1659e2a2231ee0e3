import { channel } from 'node:diagnostics_channel';
import type { QueryRunner } from 'typeorm';

/** What the app's code does, told in its async context. Only `checkRetries` listens. */
export type Activity =
  | { kind: 'request'; request: object }
  | { kind: 'statement'; text: string; runner: QueryRunner }
  | { kind: 'call'; method: string }
  /** The request `waiter` has taken work over from `writer`, which had written by then. */
  | { kind: 'handover'; waiter: object; writer: object; isCommitted: boolean };

/** A channel, since a test may load the ES module build while the app runs the CommonJS one. */
export const activities = channel('nestjs-typeorm-idempotency:activity');

export function announce(activity: Activity): void {
  if (activities.hasSubscribers) activities.publish(activity);
}
