import { Inject, Injectable, Logger } from '@nestjs/common';
import { types } from 'node:util';
import { defer, type Observable } from 'rxjs';
import { checkedAccount } from '../../delivery/account.js';
import { digestOf } from '../../delivery/digests.js';
import { checkedKey } from '../../delivery/key.js';
import { businessIdOf } from '../../delivery/ledger-fields.js';
import { Executor } from '../../attempt/executor.js';
import { HandlerWatch } from '../../attempt/handler-watch.js';
import { IdempotencyError } from '../../idempotency.error.js';
import type { IdempotencyModuleOptions } from '../../idempotency.options.js';
import { OPTIONS } from '../../idempotency.tokens.js';
import type { Delivery } from '../../operation/delivery.js';
import { assertConsistent } from '../../operation/operation.contract.js';
import { resolveOperation, type Operation } from '../../operation/operation.js';
import { OperationRegistry } from '../../operation/operation.registry.js';
import { ATTEMPT_OPTIONS, unknownOptions, type OptionNames } from '../../operation/option-names.js';
import { markHandlerEntry } from '../../transaction/context.js';
import { Invocation, valuesOf } from '../invocation.js';
import type { RunOptions } from './run.options.js';

const RUN_OPTIONS: OptionNames<RunOptions> = {
  ...ATTEMPT_OPTIONS,
  account: true,
  operation: true,
  key: true,
  input: true,
  intent: true,
  firstSent: true,
};

@Injectable()
export class JobTransport {
  private readonly logger = new Logger('Idempotency');
  private readonly warned = new Set<string>();

  constructor(
    @Inject(OPTIONS) private readonly defaults: IdempotencyModuleOptions,
    private readonly operations: OperationRegistry,
    private readonly executor: Executor,
  ) {}

  async run<Input, Result>(
    job: RunOptions<Input>,
    work: () => Result | PromiseLike<Result>,
  ): Promise<Result> {
    const operation = this.operationOf(job);
    const handle = (): Observable<Result> =>
      defer(async () => {
        markHandlerEntry();
        return work();
      });
    const handler = new HandlerWatch();
    const call = { operation, handler, next: { handle: () => handler.run({ handle }) } };
    let delivery: Delivery;
    try {
      delivery = deliveryOf(job, operation);
    } catch (error) {
      this.executor.reportRejected(operation, error);
    }
    const { reply } = await new Invocation(call).deliver(this.executor, delivery);
    return valuesOf(reply).at(-1) as Result;
  }

  private operationOf<Input>({ operation: name, ...job }: RunOptions<Input>): Operation {
    const owner = `run(${JSON.stringify(name)})`;
    for (const warning of unknownOptions(job, RUN_OPTIONS, owner)) {
      if (!this.warned.has(warning)) this.logger.warn(warning);
      this.warned.add(warning);
    }
    // A job names its account and key itself, whatever the module says of requests.
    const options = { ...job, account: () => undefined, key: undefined, required: true };
    const operation = resolveOperation(
      { name, options, owner, handlerKind: 'payload' },
      this.defaults,
    );
    assertConsistent(operation, this.operations.named(name), owner);
    this.operations.add(operation);
    return operation;
  }
}

function deliveryOf<Input>(job: RunOptions<Input>, operation: Operation): Delivery {
  const key = checkedKey(job.key);
  if (key === undefined) {
    throw new IdempotencyError('idempotency_key_required', `run("${operation.name}") needs a key.`);
  }
  return {
    operation,
    key,
    account: checkedAccount(job.account),
    ...digestOf({ body: job.input }),
    ...(operation.ledger && {
      businessId: businessIdOf(operation, job.input),
      describe: () => operation.ledger?.describe?.(job.input),
      intent: job.intent,
      firstSent: timeOf(job.firstSent),
    }),
  };
}

function timeOf(firstSent: Date | undefined): number | undefined {
  if (firstSent === undefined) return undefined;
  if (types.isDate(firstSent) && !Number.isNaN(firstSent.getTime())) return firstSent.getTime();
  throw new IdempotencyError('idempotency_first_sent_invalid', '"firstSent" must be a valid Date.');
}
