import { HEADERS } from '../protocol/headers.js';
import { KEY_PATTERN } from '../protocol/key.js';
import type { DeliverOptions, IdempotentClientOptions } from './client.options.js';
import { Requester } from './requester.js';
import { Delivery } from './delivery.js';
import { milliseconds } from './duration.js';
import { historyOf, mayHaveRun, startHistory } from './history.js';
import {
  checkInstruction,
  contentOf,
  type Instruction,
  type InstructionInput,
} from './instruction.js';
import { outcomeOf, type Conclusion, type Outcome } from './outcome.js';
import { GiveUp, Deadline } from './deadline.js';
import { Server } from './server.js';

/** What a new operation changes. The rest is as in the instruction that it follows. */
export interface NewOperation extends Pick<InstructionInput, 'key' | 'body' | 'contentType'> {
  path?: string;
  /** From the server's `OperationLedger.authorize`. */
  intent?: string;
  /** Consents to a second effect, for a server that issues no intents. */
  acceptSecondEffect?: boolean;
}

export interface IdempotentClient {
  /**
   * Fixes a request's key and content, and stamps the time. It sends nothing.
   *
   * It throws for an invalid key, and for a body that JSON would spoil, such as a `Map`.
   */
  prepare(input: InstructionInput): Instruction;
  /**
   * Sends an instruction for as long as that is safe. It rejects only for invalid arguments, such
   * as an operation that the server's contract does not list.
   *
   * Pauses double from 200 ms to 5 s, are shortened at random by up to half, and come on top of
   * `Retry-After`. If a pause would pass the deadline, the call ends at once. The app's own 409 and
   * a replayed 5xx are answers, and are not retried. If no window is known, a new instruction is
   * sent once, and a saved one never.
   *
   * With no status route, it sends once more after a doubtful refusal, to see whether that is
   * replayed. On a route with `ledger.external`, a refusal is `failed` only if the status agrees.
   */
  deliver<Body = unknown>(
    instruction: Instruction,
    options?: DeliverOptions,
  ): Promise<Outcome<Body>>;
  /** Asks what became of an instruction, and never sends it. */
  check(instruction: Instruction, options?: DeliverOptions): Promise<Outcome>;
  /**
   * Prepares a second operation, under a new key. It needs consent wherever both may take effect.
   *
   * Consent is needed after anything but `failed`, and also after `key_reused` and
   * `operation_exists`.
   */
  prepareNew<After extends Pick<Outcome, 'state' | 'instruction'>>(
    after: After,
    changes: NewOperation &
      (After['state'] extends 'failed'
        ? unknown
        : { intent: string } | { acceptSecondEffect: true }),
  ): Instruction;
}

/**
 * Makes a client for one server. A duration is milliseconds, or a number with `ms`, `s`, `m`, `h`
 * or `d`.
 */
export function createIdempotentClient(options: IdempotentClientOptions): IdempotentClient {
  const server = new Server(options);
  const window = options.window === undefined ? undefined : milliseconds(options.window, 'window');
  const defaultDeadline = milliseconds(options.deadline ?? '1m', 'deadline');
  const timeout = milliseconds(options.timeout ?? '20s', 'timeout');
  const { header = HEADERS.key, keyPattern = KEY_PATTERN } = options;
  // As on the server, the whole key must match, and no position is kept between two tests.
  const wholeKey = new RegExp(`^(?:${keyPattern.source})$`, keyPattern.flags.replace(/[gy]/g, ''));

  function validate(instruction: Instruction): void {
    checkInstruction(instruction, wholeKey);
    server.url(instruction.path);
  }

  function createInstruction(fields: Omit<Instruction, 'preparedAt'>): Instruction {
    const times = { preparedAt: new Date().toISOString(), clockOffset: server.clock.offset };
    // Some stores refuse `undefined`.
    const defined = Object.entries({ ...fields, ...times }).filter(
      ([, each]) => each !== undefined,
    );
    const instruction = Object.fromEntries(defined) as unknown as Instruction;
    validate(instruction);
    startHistory(instruction);
    return instruction;
  }

  async function call(
    action: 'deliver' | 'check',
    instruction: Instruction,
    { signal, deadline: limit = defaultDeadline }: DeliverOptions = {},
  ): Promise<Outcome> {
    validate(instruction);
    const history = historyOf(instruction);
    const deadline = new Deadline(milliseconds(limit, 'deadline'), signal);
    const settings = { headers: options.headers, timeout };
    const requester = new Requester(server, { ...instruction }, deadline, settings);
    const { evidence } = requester;

    const delivery = new Delivery(requester, history, window, header);
    const conclusion = await delivery[action]().catch((error: unknown): Conclusion => {
      if (!(error instanceof GiveUp)) throw error;
      if (error.reason === 'aborted') evidence.cause = signal?.reason;
      return [action === 'check' || mayHaveRun(history) ? 'uncertain' : 'failed', error.reason];
    });
    // The last reply was not the handler's own, so the caller must not mistake it for that.
    if (conclusion[1] === 'reconciled') delete evidence.response;
    return outcomeOf(conclusion, instruction, evidence);
  }

  return {
    prepare({ operation, key, method = 'POST', path, ...content }) {
      return createInstruction({
        operation,
        key,
        method: method.toUpperCase(),
        path,
        ...contentOf(content),
      });
    },

    deliver: <Body>(instruction: Instruction, given?: DeliverOptions) =>
      call('deliver', instruction, given) as Promise<Outcome<Body>>,

    check: (instruction, given) => call('check', instruction, given),

    prepareNew(after, changes: NewOperation) {
      const { state, instruction, reason } = after as Partial<Outcome> & typeof after;
      const { key, path = instruction.path, intent } = changes;
      if (key === instruction.key) {
        throw new TypeError(
          'A new operation takes a new key. To retry this one, deliver it again.',
        );
      }
      const isTaken = reason === 'key_reused' || reason === 'operation_exists';
      if ((state !== 'failed' || isTaken) && !intent && !changes.acceptSecondEffect) {
        throw new TypeError(
          'The operation may already have had its effect. To allow a second, pass an "intent" or "acceptSecondEffect".',
        );
      }
      const { operation, method, body, contentType, form } = instruction;
      return createInstruction({
        operation,
        key,
        method,
        path,
        intent,
        ...(changes.body === undefined ? { body, contentType, form } : contentOf(changes)),
      });
    },
  };
}
