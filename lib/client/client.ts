import type { DeliverOptions, IdempotentClientOptions } from './client.options.js';
import { Conversation } from './conversation.js';
import { Delivery } from './delivery.js';
import { milliseconds } from './duration.js';
import { historyOf, mayHaveRun, startHistory } from './history.js';
import {
  checkInstruction,
  contentOf,
  type Instruction,
  type InstructionInput,
} from './instruction.js';
import { outcomeOf, type Finding, type Outcome } from './outcome.js';
import { GivingUp, Deadline } from './deadline.js';
import { Server } from './server.js';

/** What a new operation changes. The rest is as in the instruction that it follows. */
export interface NewOperation extends Pick<InstructionInput, 'key' | 'body' | 'contentType'> {
  path?: string;
  /** From the server's `OperationLedger.authorize`. */
  intent?: string;
  /** Stands in for an intent where the server issues none. */
  acceptSecondEffect?: boolean;
}

export interface IdempotentClient {
  /** Fixes a request's key and bytes, and stamps the time. It sends nothing. */
  prepare(input: InstructionInput): Instruction;
  /** Sends an instruction for as long as that is safe. It rejects only for invalid arguments. */
  deliver<Body = unknown>(
    instruction: Instruction,
    options?: DeliverOptions,
  ): Promise<Outcome<Body>>;
  /** Asks what became of an instruction, and never sends it. */
  check(instruction: Instruction, options?: DeliverOptions): Promise<Outcome>;
  /** Prepares a second operation, under a new key. It needs consent wherever both may take effect. */
  prepareNew<After extends Pick<Outcome, 'state' | 'instruction'>>(
    after: After,
    changes: NewOperation &
      (After['state'] extends 'failed'
        ? unknown
        : { intent: string } | { acceptSecondEffect: true }),
  ): Instruction;
}

export function createIdempotentClient(options: IdempotentClientOptions): IdempotentClient {
  const server = new Server(options);
  const window = options.window === undefined ? undefined : milliseconds(options.window, 'window');
  const deadline = milliseconds(options.deadline ?? '1m', 'deadline');
  const timeout = milliseconds(options.timeout ?? '20s', 'timeout');

  function validate(instruction: Instruction): void {
    checkInstruction(instruction);
    server.url(instruction.path);
  }

  function stamp(fields: Omit<Instruction, 'preparedAt'>): Instruction {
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
    { signal, deadline: limit = deadline }: DeliverOptions = {},
  ): Promise<Outcome> {
    validate(instruction);
    const history = historyOf(instruction);
    const patience = new Deadline(milliseconds(limit, 'deadline'), signal);
    const settings = { headers: options.headers, timeout };
    const conversation = new Conversation(server, { ...instruction }, patience, settings);
    const { evidence } = conversation;

    const delivery = new Delivery(conversation, history, window);
    const finding = await delivery[action]().catch((error: unknown): Finding => {
      if (!(error instanceof GivingUp)) throw error;
      if (error.reason === 'aborted') evidence.cause = signal?.reason;
      return [action === 'check' || mayHaveRun(history) ? 'uncertain' : 'failed', error.reason];
    });
    // Whatever came back last, it is not the handler's answer, and must not pass for it.
    if (finding[1] === 'reconciled') delete evidence.response;
    return outcomeOf(finding, instruction, evidence);
  }

  return {
    prepare({ operation, key, method = 'POST', path, ...content }) {
      return stamp({ operation, key, method: method.toUpperCase(), path, ...contentOf(content) });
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
      const hasRival = reason === 'key_reused' || reason === 'operation_exists';
      if ((state !== 'failed' || hasRival) && !intent && !changes.acceptSecondEffect) {
        throw new TypeError(
          'The operation may already have had its effect. To allow a second, pass an "intent" or "acceptSecondEffect".',
        );
      }
      const { operation, method, body, contentType } = instruction;
      return stamp({
        operation,
        key,
        method,
        path,
        body,
        contentType,
        intent,
        ...contentOf(changes),
      });
    },
  };
}
