import { setTimeout as sleep } from 'node:timers/promises';
import { Gate, until } from '../../support/index.js';
import type { Handler, Stage } from '../transaction/stage.js';

/** Runs `second` while an attempt that has run `first` is still open. */
export async function follow(app: Stage, first: Handler, second: Handler, route?: string, end?) {
  const open = new Gate();
  const leader = app.play(async (injected) => {
    await first(injected);
    await open.pass();
    return end?.();
  });
  await open.reached;
  let hasBegun = false;
  const follower = app.play((injected) => ((hasBegun = true), second(injected)), route);
  await until(() => hasBegun);
  // Time in which a read that did not wait would be done.
  await Promise.race([follower, sleep(50)]);
  open.open();
  return Promise.all([leader, follower]);
}
