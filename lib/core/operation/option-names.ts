import type { DataSource } from 'typeorm';
import type { IdempotencyModuleOptions, IdempotentOptions } from '../idempotency.options.js';

type NotAGroup =
  DataSource | Date | RegExp | Uint8Array | unknown[] | ((...args: never) => unknown);
type GroupIn<Value> = Exclude<Extract<Value, object>, NotAGroup>;

/** Every name in an options type, at every depth. The compiler refuses a list that has more or less. */
export type OptionNames<Options> = {
  readonly [Name in keyof Options]-?: [GroupIn<Options[Name]>] extends [never]
    ? true
    : OptionNames<GroupIn<Options[Name]>>;
};

interface Names {
  readonly [name: string]: true | Names;
}

/** Those that a route, the module and `run()` all take. */
export const ATTEMPT_OPTIONS = {
  window: true,
  wait: true,
  record: true,
  keepWrites: true,
  isolation: true,
  ambient: true,
  timeout: true,
  maxResponseBytes: true,
  ledger: {
    id: true,
    describe: true,
    reference: true,
    retention: { afterRelease: true },
    external: { authority: true, window: true, keyed: true },
    freeOnRefusal: true,
  },
  afterWindow: true,
} satisfies Partial<OptionNames<IdempotentOptions>>;

const DEFAULTS = {
  ...ATTEMPT_OPTIONS,
  required: true,
  account: true,
  header: true,
  keyPattern: true,
  fingerprint: true,
  origin: true,
  maxUploadBytes: true,
  manualAck: true,
} satisfies OptionNames<Omit<IdempotentOptions, 'key'>>;

export const DECORATOR_OPTIONS: OptionNames<IdempotentOptions> = { ...DEFAULTS, key: true };

export const MODULE_OPTIONS: OptionNames<IdempotencyModuleOptions> = {
  ...DEFAULTS,
  everyRoute: true,
  dataSource: true,
  docsUrl: true,
  formatProblem: true,
  maxRunning: true,
  connectionTimeout: true,
  maxWaiting: true,
  sweepInterval: true,
  encryption: { keys: true },
  fingerprintSecret: true,
  commitmentSecret: true,
  routes: { path: true, guards: true },
  console: { path: true, guards: true, authorize: true, actor: true, businessIdLabel: true },
  dispatch: { concurrency: true, interval: true },
};

/** These groups may be given as a single value, which `resolveOperation` checks. */
const HAVE_SHORT_FORM = ['ledger', 'ledger.retention'];

/** Warnings of the options that `names` lacks. It throws where a group of options is not an object. */
export function unknownOptions(given: unknown, names: Names, owner: string, group = ''): string[] {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    // Only its type is named, since the value may be a secret.
    const type = Array.isArray(given) ? 'array' : typeof given;
    throw new Error(
      `${group ? `"${group}"` : 'The options argument'} of ${owner} is of type ${type}. Give an object with ` +
        `some of: ${Object.keys(names).join(', ')}.`,
    );
  }
  const pathOf = (name: string): string => (group ? `${group}.${name}` : name);
  return Object.entries(given).flatMap(([name, value]: [string, unknown]) => {
    const [path, known] = [pathOf(name), names[name]];
    if (known === undefined) {
      const meant = pathOf(nearest(name, Object.keys(names)));
      return `"${path}" of ${owner} is not an option, so it has no effect. Did you mean "${meant}"?`;
    }
    const isOff = value === undefined || value === null || value === false;
    const isShort = typeof value !== 'object' && HAVE_SHORT_FORM.includes(path);
    return known === true || isOff || isShort ? [] : unknownOptions(value, known, owner, path);
  });
}

/** By the letters that only one of two names has, so that swapped letters count for nothing. */
function nearest(name: string, names: string[]): string {
  const distanceTo = (other: string): number => {
    let rest = other.toLowerCase();
    for (const letter of name.toLowerCase()) rest = rest.replace(letter, '');
    const shared = other.length - rest.length;
    return rest.length + name.length - shared;
  };
  return names.reduce((best, other) => (distanceTo(other) < distanceTo(best) ? other : best));
}
