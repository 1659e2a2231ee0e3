import type { INestApplication } from '@nestjs/common';
import { AssertionError } from 'node:assert';
import { controlOf } from '../control-of.js';
import { Findings, listOf, type AcceptedFinding, type Finding } from './findings.js';
import { SuiteWatcher } from './suite-watcher.js';

export interface CheckRetriesOptions {
  /** Findings to leave out. A route whose `not-replayed` is accepted gets no second send. */
  accept?: AcceptedFinding[];
}

/** What a suite has shown so far. It can still be asked after the app has closed. */
export interface RetryCheck {
  /** One for each route and kind, without those that are accepted. */
  findings(): Finding[];
  /** Throws an `AssertionError` that lists the findings, if there are any. */
  assertSafe(): void;
  /**
   * Prints a table of all write routes, and returns its text. It shows which the suite never reached,
   * and which of those under `everyRoute` can take `@Idempotent`.
   */
  report(): string;
}

/**
 * Checks every write request that an existing e2e suite makes. Call it once, before the app starts.
 *
 * A request gets a key if it has none. If its answer is recorded, it is sent again before the suite
 * gets that answer, and must replay. That second send passes middleware and guards, but never runs a
 * handler.
 */
export function checkRetries(app: INestApplication, options: CheckRetriesOptions = {}): RetryCheck {
  const control = controlOf(app);
  if (control.hasStarted || control.stopCheck) {
    throw new Error(
      `This app has started, or is being checked already. Call checkRetries once, after ` +
        `createNestApplication() and before app.init() or app.listen().`,
    );
  }
  const findings = new Findings(options.accept ?? []);
  new SuiteWatcher(app, control, findings).start();

  return {
    findings: () => findings.open(),
    assertSafe() {
      const open = findings.open();
      if (open.length === 0) return;
      const message =
        `Retries are not safe. Fix each of these, or list it with a reason in the "accept" option ` +
        `of checkRetries.\n\n${listOf(open)}`;
      throw new AssertionError({ message, operator: 'fail' });
    },
    report() {
      const text = `${findings.table(control.routes.list())}\n\n${listOf(findings.open())}`.trim();
      console.log(text);
      return text;
    },
  };
}
