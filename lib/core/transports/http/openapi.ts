import { contractOf } from '../../operation/operation.contract.js';
import type { Operation } from '../../operation/operation.js';
import { HEADERS } from '../../../protocol/headers.js';
import { KEY_PATTERN, MIN_ANONYMOUS_KEY_LENGTH } from '../../../protocol/key.js';
import {
  PROBLEM_CONTENT_TYPE,
  PROBLEMS,
  type IdempotencyProblemCode,
} from '../../../protocol/problems.js';
import { successStatusOf } from '../nest/handler-metadata.js';
import { linksToStatus } from './answers.js';
import {
  readOwnDocumentation,
  writeDocumentation,
  type ApiResponse,
  type Documentation,
} from './swagger/swagger-metadata.js';

/** `nameOf` is asked when the document is made, by when the app has set up its versioning. */
export function documentOperation(
  controller: object,
  handler: object,
  operation: Operation,
  nameOf: () => string,
  /** The app has a `formatProblem`, whose schema only it knows. */
  isFormatted: boolean,
): void {
  const own = readOwnDocumentation(controller, handler);
  const added = requestHeaders(operation).filter(
    ({ name }) => !own.parameters.some((given) => given.name?.toLowerCase() === name.toLowerCase()),
  );
  writeDocumentation(handler, {
    parameters: [...own.parameters, ...added],
    responses: responses(own.responses, successStatusOf(handler), operation, isFormatted),
    extensions: {
      'x-idempotency': {
        get operation() {
          return nameOf();
        },
        ...contractOf(operation),
      },
    },
  });
}

function requestHeaders(operation: Operation): { name: string }[] {
  const header = (name: string, description: string, more: object = {}): { name: string } => ({
    name,
    ...{ in: 'header', required: false, description, schema: { type: 'string' }, ...more },
  });
  const key = header(
    operation.header,
    `Names this business attempt. For ${formatDuration(operation.window)} from its commit, ` +
      `the same request under the same key gets the same answer and is not run again. ` +
      `Once it has done something that no rollback undoes, a server error is repeated too.` +
      (operation.forGuests
        ? ` Without an account it needs ${MIN_ANONYMOUS_KEY_LENGTH} characters or more.`
        : ''),
    { required: operation.required, schema: keySchema(operation) },
  );
  const ledger = [
    header(HEADERS.firstSent, 'When this instruction was first sent, as an HTTP date.'),
    header(HEADERS.intent, 'Permits one more effect for a business operation, under a new key.'),
  ];
  return [...(operation.key ? [] : [key]), ...(operation.ledger ? ledger : [])];
}

function keySchema({ keyPattern, account }: Operation): object {
  return {
    type: 'string',
    // A schema's pattern has no flags, and without `i` it would refuse keys that are valid.
    ...(!keyPattern.ignoreCase && { pattern: keyPattern.source }),
    ...(keyPattern !== KEY_PATTERN && { maxLength: 255 }),
    ...(account === 'anonymous' && { minLength: MIN_ANONYMOUS_KEY_LENGTH }),
  };
}

/** In the largest unit that is exact: a rounded window could promise more than is kept. */
function formatDuration(duration: number): string {
  const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };
  const exact = Object.entries(units).find(([, size]) => duration % size === 0);
  const [unit, size] = exact ?? ['millisecond', 1];
  return `${duration / size} ${unit}${duration === size ? '' : 's'}`;
}

function responses(
  own: Documentation['responses'],
  success: number,
  operation: Operation,
  isFormatted: boolean,
): Documentation['responses'] {
  const flag = (description: string): object => ({
    description,
    schema: { type: 'string', enum: ['true'] },
  });
  const headers = {
    [HEADERS.replayed]: flag('This is the stored answer to an earlier request.'),
    ...(operation.ledger && {
      [HEADERS.reconciled]: flag(`The window has passed, and the body is the operation's status.`),
    }),
  };

  // Swagger assumes a success only for an operation that documents no response at all.
  const successes = Object.keys(own).filter((status) => /^[23]/.test(status));
  const all = { ...own };
  for (const status of successes.length > 0 ? successes : [success]) {
    all[status] = {
      description: '',
      ...own[status],
      headers: { ...headers, ...own[status]?.headers },
    };
  }

  const codes = problemCodes(operation);
  for (const status of new Set(codes.map((code) => PROBLEMS[code].status))) {
    all[status] = withProblems(
      own[status],
      codes.filter((code) => PROBLEMS[code].status === status),
      isFormatted,
    );
  }
  // The app's own server error is replayed for a spent key.
  const { [HEADERS.replayed]: replayed } = headers;
  all[500] = { ...all[500], headers: { [HEADERS.replayed]: replayed, ...all[500]?.headers } };
  return all;
}

function withProblems(
  own: ApiResponse = {},
  codes: IdempotencyProblemCode[],
  isFormatted: boolean,
): ApiResponse {
  const lines = codes.map((code) => `- \`${code}\`: ${PROBLEMS[code].title}`).join('\n');
  const description = own.description ? `${own.description}\n\n${lines}` : lines;
  const retryAfter = { description: 'Seconds to wait.', schema: { type: 'integer' } };
  const isTransient = codes.some((code) => 'retryAfter' in PROBLEMS[code]);
  const headers = isTransient ? { 'Retry-After': retryAfter, ...own.headers } : own.headers;
  const response = { ...own, description, ...(headers && { headers }) };
  // Swagger builds `content` itself from either of these.
  if (isFormatted || (own.type ?? own.schema)) return response;

  const text = { type: 'string' };
  const schema = {
    type: 'object',
    required: ['type', 'title', 'status', 'detail', 'code'],
    properties: {
      type: text,
      title: text,
      status: { type: 'integer' },
      detail: text,
      code: { ...text, enum: codes },
      ...(codes.some(linksToStatus) && { statusUrl: text }),
    },
  };
  return { ...response, content: { ...own.content, [PROBLEM_CONTENT_TYPE]: { schema } } };
}

function problemCodes(operation: Operation): IdempotencyProblemCode[] {
  const { required, ledger, account } = operation;
  const applies: Partial<Record<IdempotencyProblemCode, unknown>> = {
    idempotency_key_required: required,
    idempotency_account_required: account !== 'anonymous' && !operation.forGuests,
    idempotency_first_sent_invalid: ledger,
    idempotency_key_expired: ledger,
    idempotency_intent_invalid: ledger,
    idempotency_operation_held: ledger,
    idempotency_business_id_invalid: ledger?.id,
    idempotency_operation_exists: ledger?.id,
  };
  const codes = Object.keys(PROBLEMS) as IdempotencyProblemCode[];
  return codes.filter((code) => !(code in applies) || applies[code]);
}
