import type { OperationContract } from '../protocol/contract.js';
import { HEADERS } from '../protocol/headers.js';
import type { OperationStatus } from '../protocol/status.js';
import type { Requester } from './requester.js';
import { mayHaveRun, type History } from './history.js';
import {
  hasFlag,
  isUnauthorized,
  classifyReply,
  concludeFromStatus,
  reconciledStatus,
  refusesContent,
} from './reply-kind.js';
import type { Conclusion, Reply } from './outcome.js';
import { GiveUp } from './deadline.js';

/** The share of the window that is left for a send to arrive in, and for clocks to drift. */
const MARGIN = 0.1;

/**
 * Decides, for one call, whether an instruction may be sent and what is known to have come of it.
 * Its methods are `#private` so that a minifier can shorten their names.
 */
export class Delivery {
  private contract?: OperationContract;
  #askedForReplay = false;

  constructor(
    private readonly requester: Requester,
    private readonly history: History,
    private window: number | undefined,
    private header: string,
  ) {}

  async deliver(): Promise<Conclusion> {
    await this.#readContract();
    for (;;) {
      const conclusion = await this.#sendIfSafe();
      if (conclusion) return conclusion;
      if (!this.window) throw new GiveUp('no_window');
      await this.requester.pause();
    }
  }

  async check(): Promise<Conclusion> {
    await this.#readContract();
    const status = await this.#askStatus();
    if (!status) return ['uncertain', 'unconfirmed'];
    // Not `failed`, even if it never ran: a copy may still be on its way.
    return (
      concludeFromStatus(status) ?? [
        'uncertain',
        this.#neverRan(status) ? 'not_found' : 'past_window',
      ]
    );
  }

  async #readContract(): Promise<void> {
    const { requester } = this;
    const { server, instruction } = requester;
    const contract = await server.contractOf(instruction.operation, (url) => requester.read(url));
    if (!contract) return;
    this.contract = contract;
    this.window = contract.window.duration;
    this.header = contract.header ?? HEADERS.key;
  }

  /** Returns `undefined` if the caller should pause and try again. */
  async #sendIfSafe(): Promise<Conclusion | undefined> {
    const { requester, history } = this;
    // A login can take any length of time, so it comes before the window is checked.
    let headers = await requester.credentials();
    let earliest = 0;

    if (!this.window) {
      if (mayHaveRun(history)) throw new GiveUp('no_window');
    } else if (this.#isInsideWindow()) {
      earliest = requester.server.clock.now() - this.window * (1 - MARGIN);
    } else {
      // An instruction this old has probably been stored, so another process may have sent it.
      history.maybeSentElsewhere = true;
      const status = await this.#awaitStatus();
      if (!this.#neverRan(status))
        return concludeFromStatus(status) ?? ['uncertain', 'past_window'];
      headers = await requester.credentials();
      if (!this.#neverRan(status)) return undefined;
      earliest = Date.parse(status?.recognizedSince ?? '');
    }

    headers.set(this.header, requester.instruction.key);
    history.unresolvedSends++;
    // An HTTP date drops the milliseconds, which must not make the instruction look too old.
    const reply = await requester.send(headers, Math.max(this.#preparedTime(), earliest + 999));
    if (reply !== 'unsent') return reply && this.#handleReply(reply);
    history.unresolvedSends--;
    return undefined;
  }

  async #handleReply(reply: Reply): Promise<Conclusion | undefined> {
    const { evidence, instruction } = this.requester;
    if (hasFlag(reply, 'reconciled')) {
      return concludeFromStatus((evidence.status = reconciledStatus(reply, instruction.operation)));
    }

    const classified = classifyReply(reply, this.contract);
    switch (classified.kind) {
      case 'final':
        return classified.conclusion;
      case 'transient':
        if (classified.harmless) this.history.unresolvedSends--;
        return undefined;
      case 'taken':
        this.history.unresolvedSends--;
        return [mayHaveRun(this.history) ? 'uncertain' : 'failed', classified.reason];
      case 'refusal':
        return this.#handleRefusal(reply);
      case 'unclear': {
        const status = await this.#awaitStatus();
        const isOwnRedirect = reply.status < 400 && status?.responseStatus === reply.status;
        if (isOwnRedirect && status.state === 'completed') return ['succeeded', 'executed'];
        return concludeFromStatus(status) ?? classified.otherwise;
      }
    }
  }

  async #handleRefusal(reply: Reply): Promise<Conclusion | undefined> {
    const { history, contract } = this;
    const failed: Conclusion = ['failed', isUnauthorized(reply) ? 'unauthorized' : 'refused'];
    const uncertain: Conclusion = [
      'uncertain',
      isUnauthorized(reply) ? 'unauthorized' : 'unconfirmed',
    ];

    if (!contract?.external) {
      history.unresolvedSends--;
      if (!mayHaveRun(history)) return failed;
      if (reply.status === 401) return uncertain;
    }
    if (!contract) {
      // There is no status route, so only a replay can show that this refusal was recorded.
      if (this.#askedForReplay || isUnauthorized(reply)) return uncertain;
      this.#askedForReplay = true;
      return undefined;
    }

    const status = await this.#awaitStatus();
    if (!this.#neverRan(status)) return concludeFromStatus(status) ?? uncertain;
    if (contract.external) history.unresolvedSends--;
    // Nothing has run so far, but the key is free, and a send that was lost may yet arrive.
    const mayStillRun =
      history.unresolvedSends > 0 || (history.maybeSentElsewhere && !refusesContent(reply));
    return mayStillRun ? uncertain : failed;
  }

  async #askStatus(): Promise<OperationStatus | undefined> {
    if (!this.contract) return undefined;
    const { requester } = this;
    const body = await requester.read(requester.server.statusUrl(requester.instruction));
    const status = body as OperationStatus | undefined;
    if (!status?.state) return undefined;
    // The status may come from a send by another process.
    if (status.state !== 'not_found' && status.state !== 'failed')
      this.history.maybeSentElsewhere = true;
    return (requester.evidence.status = status);
  }

  async #awaitStatus(): Promise<OperationStatus | undefined> {
    for (;;) {
      const status = await this.#askStatus();
      if (status?.state !== 'in_progress') return status;
      await this.requester.pause();
    }
  }

  #neverRan(status: OperationStatus | undefined): boolean {
    if (status?.state !== 'not_found') return false;
    // Without a ledger the server forgets a key when its window ends, so the margin applies here too.
    const isRemembered = this.contract?.retention ? this.#age() >= 0 : this.#isInsideWindow();
    return isRemembered && this.#preparedTime() >= Date.parse(status.recognizedSince ?? '');
  }

  #isInsideWindow(): boolean {
    return this.#age() < (this.window ?? 0) * (1 - MARGIN);
  }

  /** `NaN` if it was prepared in the future: a clock has been set back, so the age is unknown. */
  #age(): number {
    const age = this.requester.server.clock.now() - this.#preparedTime();
    return age < -(this.window ?? 0) * MARGIN ? NaN : Math.max(age, 0);
  }

  #preparedTime(): number {
    const { server, instruction } = this.requester;
    return server.clock.preparedTimeOf(instruction, this.history);
  }
}
