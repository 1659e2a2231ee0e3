import type { RouteEvidence } from './findings.js';
import { siteOf, type Trace } from './call-sites.js';
import type { RequestCopy } from './request-copy.js';

/** A stack for each promise would make a bulk import slow, and fill the heap. */
const MAX_TRACES = 20_000;

/** The attempt that a request's code runs in at one moment. */
export interface Circumstances {
  /** True also in a `run()` of a route that is otherwise unprotected. */
  readonly hasKey: boolean;
  /** In its transaction, whether or not that has been undone since. */
  readonly hasWritten: boolean;
  readonly hasUncommittedWrites: boolean;
}

/** One request of the suite. It turns what the request does into findings about its route. */
export class CheckedRequest {
  /** Present if nothing protects this request: why, and what to do. */
  exposure?: string;
  hasAddedKey = false;
  /** The first write that its transaction holds. Until there is one, the latest write. */
  private write?: Trace;
  private traces = 0;

  constructor(
    readonly evidence: RouteEvidence,
    readonly copy: RequestCopy,
  ) {}

  /** Counts one more trace, and says whether it may be kept. */
  admitsTrace(): boolean {
    return this.traces++ < MAX_TRACES;
  }

  wrote(trace: Trace, { hasKey, hasWritten }: Circumstances): void {
    if (!hasWritten) this.write = trace;
    if (!hasKey) this.acted('wrote', trace);
  }

  called(trace: Trace, isRead: boolean, circumstances: Circumstances): void {
    if (circumstances.hasUncommittedWrites) {
      const cure = isRead
        ? 'Make the call before the first write.'
        : 'A rollback cannot undo the call. Enqueue it as an effect.';
      this.evidence.find(
        'call-in-transaction',
        () =>
          `It called another system ${this.at(trace)}, and meanwhile held the locks of its write ` +
          `${this.at(this.write)}. ${cure}`,
      );
    } else if (this.write) {
      this.evidence.caution ??= `it writes, and then calls another system ${this.at(trace)}`;
    }
    if (!isRead && !circumstances.hasKey) this.acted('called another system', trace);
  }

  /** Under the decorator, an inner transaction cannot be stronger than the attempt. */
  askedForLevel(level: string, trace: Trace): void {
    this.evidence.caution ??= `it asks for ${level} ${this.at(trace)}, so its decorator would need "isolation"`;
  }

  /** Its handler ended with 401 or 403. */
  deniedAccess(status: number, isUndone: boolean): void {
    if (isUndone) {
      this.evidence.find(
        'undone-write',
        () =>
          `It wrote ${this.at(this.write)} and then answered ${status}, which rolled the ` +
          `write back. If that must last, as a count of failed logins must, make it in ` +
          `IdempotencyService.outside(), or set ambient: false.`,
      );
    } else if (this.write) {
      this.evidence.caution ??= `it writes ${this.at(this.write)}, and then answers ${status}`;
    }
  }

  tookOverFrom(writer: CheckedRequest, isCommitted: boolean): void {
    const write = (): string =>
      `the write that ${writer.evidence.info.route} made ${writer.at(writer.write)}`;
    if (isCommitted) {
      writer.evidence.caution ??= `a queue, batch or mutex hands another request ${write()}`;
      return;
    }
    this.evidence.find(
      'shared-work',
      () =>
        `Through a shared queue, batch or mutex, it depended on ${write()} before that had ` +
        `committed, so it had to wait, and would fail with it. Run the shared work in ` +
        `IdempotencyService.outside(), or set ambient: false on the route that writes.`,
    );
  }

  /** Without a `status`, the check stopped the second send before the app could answer it. */
  wasNotReplayed(status: number | undefined, cause: string): void {
    const result = status ? `got ${status}` : 'was taken for a new request';
    const { handler } = this.evidence.info;
    this.evidence.find('not-replayed', () => `The second send to ${handler} ${result}. ${cause}`);
  }

  private acted(how: string, trace: Trace): void {
    const { exposure } = this;
    if (!exposure) return;
    this.evidence.find(
      'unprotected',
      () => `It ${how} ${this.at(trace)}, and a retry would do so again. ${exposure}`,
    );
  }

  private at(trace: Trace | undefined): string {
    const site = siteOf(trace);
    return site ? `at ${site}` : `in ${this.evidence.info.handler}`;
  }
}
