import { isKey, KEY_SYNTAX } from '../protocol/key.js';

export interface InstructionInput {
  /** The name in the route's `@Idempotent`, or else its method and path, as in `POST /api/orders/:id`. */
  operation: string;
  /** Derived from the business ids, so that the same decision always has the same key. */
  key: string;
  /** Under `baseUrl`, with any query. */
  path: string;
  /** Default `'POST'`. */
  method?: string;
  /** Sent as JSON, unless it is a `FormData`, or a string with a `contentType`. */
  body?: unknown;
  contentType?: string;
}

/**
 * One decision to act. It holds no credentials; store it whole and unchanged.
 *
 * It is plain JSON, unless it has files. Those need a store that takes a `File`, such as IndexedDB.
 */
export interface Instruction {
  readonly operation: string;
  readonly key: string;
  readonly method: string;
  readonly path: string;
  /** Text, so that a store which reorders JSON cannot change the bytes. */
  readonly body?: string;
  readonly contentType?: string;
  /** What a `FormData` held at `prepare`. Every send has these parts, under a boundary of its own. */
  readonly form?: readonly (readonly [name: string, value: string | File])[];
  readonly intent?: string;
  /** An ISO time on the caller's clock. The window counts from it. */
  readonly preparedAt: string;
  /**
   * How many milliseconds the server's clock was ahead then, if the client knew.
   *
   * Clocks within about two seconds of each other are taken to agree. Where the client cannot tell
   * whether a clock was always wrong or has been set since, it takes the instruction to be the
   * older.
   */
  readonly clockOffset?: number;
}

type Content = Pick<Instruction, 'body' | 'contentType' | 'form'>;

export function contentOf({
  body,
  contentType,
}: Pick<InstructionInput, 'body' | 'contentType'>): Content {
  if (body === undefined) return {};
  if (body instanceof FormData) return { form: [...body] };
  return {
    body: contentType && typeof body === 'string' ? body : JSON.stringify(body, rejectLossyValue),
    contentType: contentType ?? 'application/json',
  };
}

export function requestBodyOf({ body, form }: Content): string | FormData | undefined {
  if (!form) return body;
  const data = new FormData();
  for (const part of form) data.append(...part);
  return data;
}

/** JSON would turn a `Blob` or `Map` into `{}` and `NaN` into `null`, silently. */
function rejectLossyValue(name: string, value: unknown): unknown {
  const type = Object.prototype.toString.call(value).slice(8, -1);
  const isKept = /^(Object|Array|String|Boolean|Null|Undefined)$/.test(type);
  if (isKept || Number.isFinite(value)) return value;
  throw new TypeError(
    `JSON cannot hold the ${type} in "${name || 'body'}". Convert it to plain data first.`,
  );
}

/** Stored instructions are checked too, because an error from `fetch` would look like a lost reply. */
export function checkInstruction(instruction: Instruction, keyPattern: RegExp): void {
  const { operation, key, method, path, body, contentType, intent, preparedAt } = instruction;
  const matches = (value: unknown, pattern: RegExp): boolean =>
    typeof value === 'string' && pattern.test(value);
  const check = (field: keyof Instruction, isValid: boolean, expected: string): void => {
    if (!isValid) throw new TypeError(`An instruction's "${field}" must be ${expected}.`);
  };

  check('key', isKey(key, keyPattern), `${KEY_SYNTAX}, or match "keyPattern"; see deriveKey()`);
  check('operation', matches(operation, /./), "the name in the route's @Idempotent");
  check('path', matches(path, /./), 'a path such as /orders');
  check('method', matches(method, /^(POST|PUT|PATCH|DELETE)$/), 'POST, PUT, PATCH or DELETE');
  check('contentType', matches(contentType ?? '', /^[ -~]*$/), 'a media type');
  check('intent', matches(intent ?? '', /^[ -~]*$/), 'the text that the server issued');
  check('body', typeof (body ?? '') === 'string', 'as prepare() left it');
  check(
    'form',
    (instruction.form ?? []).every(
      ([, value]) => typeof value === 'string' || value instanceof File,
    ),
    'as prepare() left it. JSON cannot hold a File; use IndexedDB',
  );
  check('clockOffset', Number.isFinite(instruction.clockOffset ?? 0), 'as prepare() left it');
  check('preparedAt', !Number.isNaN(new Date(preparedAt ?? NaN).getTime()), 'as prepare() left it');
}
