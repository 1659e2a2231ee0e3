import { RequestMethod } from '@nestjs/common';
import { HTTP_CODE_METADATA, METHOD_METADATA } from '@nestjs/common/constants.js';
import { contractOf } from '../../operation/operation.contract.js';
import type { Operation } from '../../operation/operation.js';
import { HEADERS } from '../../protocol/headers.js';
import { KEY_PATTERN } from '../../protocol/key.js';
import {
  PROBLEM_CONTENT_TYPE,
  PROBLEMS,
  type IdempotencyProblemCode,
} from '../../protocol/problems.js';

// What the decorators of @nestjs/swagger write. Writing it directly needs no optional import, and
// without that package it is simply never read.
const PARAMETERS = 'swagger/apiParameters';
const RESPONSES = 'swagger/apiResponse';
const EXTENSIONS = 'swagger/apiExtension';
const EXCLUSION = 'swagger/apiExcludeEndpoint';
/** The handler's own documentation, so that another app in this process starts from that again. */
const ORIGINAL = Symbol.for('nestjs-typeorm-idempotency.openapi');

interface ApiResponse {
  description?: string;
  headers?: object;
  content?: object;
  type?: unknown;
  schema?: unknown;
}

interface Documentation {
  parameters: { name?: string; in?: string }[];
  responses: Record<string, ApiResponse>;
}

export function documentOperation(controller: object, handler: object, operation: Operation): void {
  const read = <T>(key: string | symbol): T | undefined => Reflect.getMetadata(key, handler) as T;
  const own = read<Documentation>(ORIGINAL) ?? {
    parameters: read<Documentation['parameters']>(PARAMETERS) ?? [],
    responses: read<Documentation['responses']>(RESPONSES) ?? {},
  };
  const isPost = read<RequestMethod>(METHOD_METADATA) === RequestMethod.POST;
  const success = read<number>(HTTP_CODE_METADATA) ?? (isPost ? 201 : 200);
  const added = requestHeaders(operation).filter(
    ({ name }) => !own.parameters.some((given) => given.name?.toLowerCase() === name.toLowerCase()),
  );

  // Swagger lets a method's response hide the controller's of the same status.
  const given = { ...(Reflect.getMetadata(RESPONSES, controller) as object), ...own.responses };

  Reflect.defineMetadata(ORIGINAL, own, handler);
  Reflect.defineMetadata(PARAMETERS, [...own.parameters, ...added], handler);
  Reflect.defineMetadata(RESPONSES, responses(given, success, operation), handler);
  const contract = { operation: operation.name, ...contractOf(operation) };
  Reflect.defineMetadata(EXTENSIONS, { ...read(EXTENSIONS), 'x-idempotency': contract }, handler);
}

/** For the module's own routes, which have no `@Param()` for Swagger to read. */
export function documentPath(handler: object, path: string): void {
  const parameters = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  Reflect.defineMetadata(PARAMETERS, parameters, handler);
}

export function leaveUndocumented(handler: object): void {
  Reflect.defineMetadata(EXCLUSION, { disable: true }, handler);
}

function requestHeaders(operation: Operation): { name: string }[] {
  const header = (name: string, description: string, more: object = {}): { name: string } => ({
    name,
    ...{ in: 'header', required: false, description, schema: { type: 'string' }, ...more },
  });
  const key = header(
    HEADERS.key,
    `Names this business attempt. For ${spell(operation.window)} from its commit, ` +
      `the same request under the same key gets the same answer and is not run again.`,
    { required: operation.required, schema: { type: 'string', pattern: KEY_PATTERN.source } },
  );
  const ledger = [
    header(HEADERS.firstSent, 'When this instruction was first sent, as an HTTP date.'),
    header(HEADERS.intent, 'Permits one more effect for a business operation, under a new key.'),
  ];
  return [...(operation.key ? [] : [key]), ...(operation.ledger ? ledger : [])];
}

/** In the largest unit that is exact: a rounded window could promise more than is kept. */
function spell(duration: number): string {
  const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };
  const exact = Object.entries(units).find(([, size]) => duration % size === 0);
  const [unit, size] = exact ?? ['millisecond', 1];
  return `${duration / size} ${unit}${duration === size ? '' : 's'}`;
}

function responses(
  own: Documentation['responses'],
  success: number,
  operation: Operation,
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
    );
  }
  return all;
}

function withProblems(own: ApiResponse = {}, codes: IdempotencyProblemCode[]): ApiResponse {
  const lines = codes.map((code) => `- \`${code}\`: ${PROBLEMS[code].title}`).join('\n');
  const description = own.description ? `${own.description}\n\n${lines}` : lines;
  const retryAfter = { description: 'Seconds to wait.', schema: { type: 'integer' } };
  const passes = codes.some((code) => 'retryAfter' in PROBLEMS[code]);
  const headers = passes ? { 'Retry-After': retryAfter, ...own.headers } : own.headers;
  const response = { ...own, description, ...(headers && { headers }) };
  // Swagger builds `content` itself from either of these.
  if (own.type ?? own.schema) return response;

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
    },
  };
  return { ...response, content: { ...own.content, [PROBLEM_CONTENT_TYPE]: { schema } } };
}

function problemCodes({ required, ledger }: Operation): IdempotencyProblemCode[] {
  const applies: Partial<Record<IdempotencyProblemCode, unknown>> = {
    idempotency_key_required: required,
    idempotency_response_erased: !ledger,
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
