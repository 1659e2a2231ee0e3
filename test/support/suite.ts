import { type AppOptions, type AppTarget, TestApp } from './app.js';
import { TestDatabase } from './database.js';
import { findProgram, notFound, skipsAreFailures } from './programs.js';
import { type DatabaseName, databases, type Target } from './targets.js';

/** Set by runner/parts.js. What one part leaves to the other is not reported as skipped. */
const part = process.env.TEST_PART;

/** A skipped block leaves one test, which gives the reason. */
function skip(title: string, reason: string, isFailure: boolean): void {
  process.stderr.write(`Skipped "${title}": ${reason}.\n`);
  const declare = isFailure ? it : it.skip;
  declare(title, () => {
    throw new Error(`${reason}.`);
  });
}

/** With all four other databases at hand, a block that has no case is one for sql.js. */
function isLeftToOtherPart(): boolean {
  return part === 'node' || (part === 'servers' && databases.length === 4);
}

/** `describe.each` for a list of targets, databases or platforms, which may be empty here. */
export function describeEach<T extends Target | string>(
  cases: T[],
  title: string,
  body: (each: T) => void,
): void {
  // Where skips are forbidden, the global set-up has already failed for a missing database.
  if (cases.length === 0 && !isLeftToOtherPart()) {
    skip(title, 'none of its databases is in this run', false);
  }
  for (const each of cases) {
    const label = typeof each === 'string' ? each : `${each.database}, ${each.platform}`;
    describe(`${title} (${label})`, () => void body(each));
  }
}

/** A `describe` that needs programs. Its body receives their paths. */
export function describeWith(
  programs: string[],
  title: string,
  body: (...paths: string[]) => void,
): void {
  if (part === 'node') return;
  const paths = programs.map((program) => findProgram(program));
  const missing = programs.find((_, index) => !paths[index]);
  describe(`${title} (with ${programs.join(', ')})`, () => {
    if (missing) skip(title, notFound(missing), skipsAreFailures);
    else body(...(paths as string[]));
  });
}

/** One app for the enclosing `describe`. */
export function useApp(target: AppTarget, options?: AppOptions): TestApp {
  const app = new TestApp(target, options);
  beforeAll(() => app.start());
  afterAll(() => app.close());
  return app;
}

/** One database for the enclosing `describe`, for several apps or processes to share. */
export function useDatabase(name: DatabaseName): TestDatabase {
  const database = new TestDatabase(name);
  beforeAll(() => database.create());
  afterAll(() => database.drop());
  return database;
}
