import type { CallHandler, ExecutionContext, INestApplication } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { IncomingMessage, Server } from 'node:http';
import { defer, mergeMap, Observable, throwError } from 'rxjs';
import type { Attempt } from '../../core/attempt/attempt.js';
import type { Executor } from '../../core/attempt/executor.js';
import type { Outcome, Work } from '../../core/attempt/outcome.js';
import { mayWrite } from '../../core/dialects/statement-text.js';
import type { RouteInfo } from '../../core/discovery/route-info.js';
import { isSafeMethod } from '../../protocol/methods.js';
import type { Operation } from '../../core/operation/operation.js';
import { activities, type Activity } from '../../core/transaction/activity.js';
import { currentContext } from '../../core/transaction/context.js';
import { isOfQueryCache } from '../../core/transaction/outside-writes.js';
import type { Scope } from '../../core/transaction/scope.js';
import { rawOf } from '../../core/transports/http/platform.js';
import type { TestControl } from '../test-control.js';
import { keyFor } from './added-key.js';
import { CallSites } from './call-sites.js';
import { CheckedRequest, type Circumstances } from './checked-request.js';
import type { Findings } from './findings.js';
import { ReplayCheck } from './replay-check.js';
import { copyRequests, type RequestCopy } from './request-copy.js';
import { SecondSends, type SecondSend } from './second-send.js';

const STRONG_LEVEL = /^\s*(?:SET|START|BEGIN)\b.*\bISOLATION LEVEL (SERIALIZABLE|REPEATABLE READ)/i;

type Execute = Executor['execute'];

const NO_ACCOUNT =
  `It has no account, so a request with a key would get 400. Give the route an "account" ` +
  `function, or 'anonymous'.`;

/**
 * Follows each request of a suite through the app. It wraps this one app's interceptor and executor,
 * so an app that is not being checked pays nothing for it.
 */
export class SuiteWatcher {
  private readonly current = new AsyncLocalStorage<CheckedRequest | SecondSend>();
  private readonly sites = new CallSites(() => this.checked?.admitsTrace() ?? false);
  private readonly byTrackedRequest = new WeakMap<object, CheckedRequest>();
  private readonly copyOf: (request: IncomingMessage) => RequestCopy | undefined;
  private readonly sends: SecondSends;
  private readonly replays: ReplayCheck;
  private routes?: RouteInfo[];

  constructor(
    app: INestApplication,
    private readonly control: TestControl,
    private readonly findings: Findings,
  ) {
    this.copyOf = copyRequests(app, () => control.keyHeaders());
    this.sends = new SecondSends(app.getHttpServer() as Server);
    this.replays = new ReplayCheck(this.sends, () => control.providers());
  }

  private get checked(): CheckedRequest | undefined {
    const current = this.current.getStore();
    return current instanceof CheckedRequest ? current : undefined;
  }

  /** It stops when the app closes. */
  start(): void {
    const { interceptor, executor } = this.control;
    const intercept = interceptor.intercept.bind(interceptor);
    interceptor.intercept = (context, next) =>
      this.intercept(context, next, (instead) => intercept(context, instead));
    const execute = executor.execute.bind(executor);
    executor.execute = (...args) => this.execute(execute, ...args);

    const listener = (activity: unknown): void => this.onActivity(activity as Activity);
    activities.subscribe(listener);
    this.control.stopCheck = () => {
      activities.unsubscribe(listener);
      this.sites.stop();
      // On Node 20 and 22 every promise pays for each storage, and a suite may start many apps.
      this.current.disable();
      this.sends.stop();
    };
  }

  private intercept(
    context: ExecutionContext,
    next: CallHandler,
    handle: (next: CallHandler) => Observable<unknown>,
  ): Observable<unknown> {
    if (context.getType() !== 'http') return handle(next);
    const request = rawOf(context.getArgByIndex<IncomingMessage>(0));
    const handleAs = (
      current: CheckedRequest | SecondSend,
      rest: CallHandler,
    ): Observable<unknown> =>
      new Observable((subscriber) =>
        this.current.run(current, () => handle(rest).subscribe(subscriber)),
      );

    const send = this.sends.of(request);
    if (send) {
      send.reception = 'error';
      // One that has lost its key on the way never reaches the executor.
      return handleAs(send, { handle: () => throwError(() => this.replays.stop(send)) });
    }
    const copy = this.copyOf(request);
    // A controller with message handlers passes its requests through the interceptor twice.
    if (!copy || this.checked?.copy === copy) return handle(next);
    return defer(() => this.admit(context, copy)).pipe(
      mergeMap((checked) => handleAs(checked, next)),
    );
  }

  private async admit(context: ExecutionContext, copy: RequestCopy): Promise<CheckedRequest> {
    const info = this.routeOf(context);
    const evidence = this.findings.reach(info);
    const checked = new CheckedRequest(evidence, copy);
    copy.onAnswer.push(({ status }) => (evidence.hasSucceeded ||= status < 400));

    const { headers, method = '' } = copy.request;
    for (const name of this.control.keyHeaders())
      if (headers[name] === undefined) delete headers[name];
    const operation = this.control.operations.of(context.getHandler());
    if (operation) {
      const { key, lacksAccount } = await keyFor(operation, context);
      const header = operation.header.toLowerCase();
      if (key) headers[header] = copy.headers[header] = key;
      checked.hasAddedKey = key !== undefined;
      if (lacksAccount) checked.exposure = NO_ACCOUNT;
    } else if (info.reason && !isSafeMethod(method)) {
      checked.exposure = `${info.reason} Protect it with @Idempotent, or accept this if repeating it is harmless.`;
    }
    return checked;
  }

  /** A read route is not in the list, but can still depend on another's write. */
  private routeOf(context: ExecutionContext): RouteInfo {
    const route = this.control.namer.nameOf(context.getClass(), context.getHandler());
    const handler = `${context.getClass().name}.${context.getHandler().name}`;
    this.routes ??= this.control.routes.list();
    return this.routes.find((info) => info.route === route) ?? { route, handler };
  }

  private async execute(
    execute: Execute,
    ...[operation, delivery, work, options]: Parameters<Execute>
  ): Promise<Outcome> {
    const checked = this.current.getStore();
    if (!checked || operation.handlerKind !== 'route')
      return execute(operation, delivery, work, options);
    if (!(checked instanceof CheckedRequest)) {
      return this.replays.withoutHandler(checked, (stop) =>
        execute(operation, delivery, stop, options),
      );
    }

    if (delivery && checked.hasAddedKey)
      delivery = { ...delivery, operation: asWithoutKey(delivery.operation, operation) };
    let denial: { attempt: Attempt; status: number } | undefined;
    const watched: Work = async (attempt) => {
      const ending = await work(attempt);
      if ('status' in ending && [401, 403].includes(ending.status))
        denial = { attempt, status: ending.status };
      return ending;
    };
    const outcome = await execute(operation, delivery, watched, options);
    if (denial) checked.deniedAccess(denial.status, denial.attempt.hasUncommittedWrites);

    // The answer is held until now, so the suite goes on only once its request has been checked.
    const isRecorded =
      outcome.kind === 'committed' || (outcome.kind === 'rolled_back' && outcome.recorded);
    const isWaived = this.findings.reasonFor(checked.evidence.info.route, 'not-replayed');
    if (delivery && isRecorded && !isWaived) await this.replays.check(checked);
    return outcome;
  }

  private onActivity(activity: Activity): void {
    if (activity.kind === 'handover') {
      const waiter = this.byTrackedRequest.get(activity.waiter);
      const writer = this.byTrackedRequest.get(activity.writer);
      if (waiter && writer) waiter.tookOverFrom(writer, activity.isCommitted);
      return;
    }
    const { checked } = this;
    if (!checked) return;
    if (activity.kind === 'request') {
      this.byTrackedRequest.set(activity.request, checked);
    } else if (activity.kind === 'call') {
      const isRead = isSafeMethod(activity.method);
      checked.called(this.sites.here(), isRead, circumstances());
    } else {
      const { text, runner } = activity;
      const isWrite =
        mayWrite(text, runner.connection.options.type) && !isOfQueryCache(text, runner);
      if (isWrite) checked.wrote(this.sites.here(), circumstances());
      const level = STRONG_LEVEL.exec(text)?.[1];
      if (level) checked.askedForLevel(level, this.sites.here());
    }
  }
}

/** A guest's key takes a decorated method's transaction away, which the suite may be relying on. */
function asWithoutKey(terms: Operation, declared: Operation): Operation {
  return terms.isForGuests && !declared.isImplicit
    ? { ...terms, ambient: declared.ambient }
    : terms;
}

function circumstances(): Circumstances {
  // Not the context's own attempt, which `outside()` leaves.
  const attempt = (currentContext()?.request?.rootScope as Scope | undefined)?.owner as
    Attempt | undefined;
  return {
    hasKey: attempt?.accepted !== undefined,
    hasWritten: attempt?.hasWritten ?? false,
    hasUncommittedWrites:
      attempt !== undefined && attempt.hasUncommittedWrites && !attempt.isUndone,
  };
}
