import type { OperationContract } from '../protocol/contract.js';
import type { OperationStatus } from '../protocol/status.js';
import type { Conversation } from './conversation.js';
import { mayHaveRun, type History } from './history.js';
import {
  isMarked,
  isUnauthorized,
  classifyReply,
  judgeStatus,
  reconciledStatus,
  refusesContent,
} from './reply-kind.js';
import type { Finding, Reply } from './outcome.js';
import { GivingUp } from './deadline.js';

/** The share of the window that is left for a send to arrive in, and for clocks to drift. */
const MARGIN = 0.1;

/** Decides, for one call, whether an instruction may be sent and what is known to have come of it. */
export class Delivery {
  private contract?: OperationContract;
  private askedForReplay = false;

  constructor(
    private readonly conversation: Conversation,
    private readonly history: History,
    private window: number | undefined,
  ) {}

  async deliver(): Promise<Finding> {
    await this.readContract();
    for (;;) {
      const finding = await this.sendIfSafe();
      if (finding) return finding;
      if (!this.window) throw new GivingUp('no_window');
      await this.conversation.pause();
    }
  }

  async check(): Promise<Finding> {
    await this.readContract();
    const status = await this.askStatus();
    if (!status) return ['uncertain', 'unconfirmed'];
    // Not `failed`, even if it never ran: a copy may still be on its way.
    return (
      judgeStatus(status) ?? ['uncertain', this.neverRan(status) ? 'not_found' : 'past_window']
    );
  }

  private async readContract(): Promise<void> {
    const { conversation } = this;
    const published = await conversation.server.contract((url) => conversation.read(url));
    const contract = published?.operations[conversation.instruction.operation];
    if (!contract?.window) return;
    this.contract = contract;
    this.window = contract.window.duration;
  }

  /** `undefined` asks for another round. */
  private async sendIfSafe(): Promise<Finding | undefined> {
    const { conversation, history } = this;
    // Before the window is checked, since a login can take any time.
    let headers = await conversation.credentials();
    let earliest = 0;

    if (!this.window) {
      if (mayHaveRun(history)) throw new GivingUp('no_window');
    } else if (this.isInsideWindow()) {
      earliest = conversation.server.clock.now() - this.window * (1 - MARGIN);
    } else {
      // Whoever has kept an instruction this long has probably stored it.
      history.saved = true;
      const status = await this.awaitStatus();
      if (!this.neverRan(status)) return judgeStatus(status) ?? ['uncertain', 'past_window'];
      headers = await conversation.credentials();
      if (!this.neverRan(status)) return undefined;
      earliest = Date.parse(status?.recognizedSince ?? '');
    }

    history.openSends++;
    // An HTTP date drops the milliseconds, which must not make the instruction look too old.
    const reply = await conversation.send(headers, Math.max(this.stamp(), earliest + 999));
    if (reply !== 'unsent') return reply && this.settle(reply);
    history.openSends--;
    return undefined;
  }

  private async settle(reply: Reply): Promise<Finding | undefined> {
    const { evidence, instruction } = this.conversation;
    if (isMarked(reply, 'reconciled')) {
      return judgeStatus((evidence.status = reconciledStatus(reply, instruction.operation)));
    }

    const judgement = classifyReply(reply, this.contract);
    switch (judgement.kind) {
      case 'final':
        return judgement.finding;
      case 'passing':
        if (judgement.harmless) this.history.openSends--;
        return undefined;
      case 'rival':
        this.history.openSends--;
        return [mayHaveRun(this.history) ? 'uncertain' : 'failed', judgement.reason];
      case 'refusal':
        return this.settleRefusal(reply);
      case 'unclear': {
        const status = await this.awaitStatus();
        const isOwnRedirect = reply.status < 400 && status?.responseStatus === reply.status;
        if (isOwnRedirect && status.state === 'completed') return ['succeeded', 'executed'];
        return judgeStatus(status) ?? judgement.otherwise;
      }
    }
  }

  private async settleRefusal(reply: Reply): Promise<Finding | undefined> {
    const { history, contract } = this;
    const failed: Finding = ['failed', isUnauthorized(reply) ? 'unauthorized' : 'refused'];
    const uncertain: Finding = [
      'uncertain',
      isUnauthorized(reply) ? 'unauthorized' : 'unconfirmed',
    ];

    if (!contract?.external) {
      history.openSends--;
      if (!mayHaveRun(history)) return failed;
      if (reply.status === 401) return uncertain;
    }
    if (!contract) {
      // With no status to ask for, only a replay can show that the refusal is the key's one answer.
      if (this.askedForReplay || isUnauthorized(reply)) return uncertain;
      this.askedForReplay = true;
      return undefined;
    }

    const status = await this.awaitStatus();
    if (!this.neverRan(status)) return judgeStatus(status) ?? uncertain;
    if (contract.external) history.openSends--;
    // Nothing has run so far, but the key is free, and a send that was lost may yet arrive.
    const mayStillRun = history.openSends > 0 || (history.saved && !refusesContent(reply));
    return mayStillRun ? uncertain : failed;
  }

  private async askStatus(): Promise<OperationStatus | undefined> {
    if (!this.contract) return undefined;
    const { conversation } = this;
    const body = await conversation.read(conversation.server.statusUrl(conversation.instruction));
    const status = body as OperationStatus | undefined;
    if (!status?.state) return undefined;
    // It may tell of a send that this process never made.
    if (status.state !== 'not_found' && status.state !== 'failed') this.history.saved = true;
    return (conversation.evidence.status = status);
  }

  private async awaitStatus(): Promise<OperationStatus | undefined> {
    for (;;) {
      const status = await this.askStatus();
      if (status?.state !== 'in_progress') return status;
      await this.conversation.pause();
    }
  }

  private neverRan(status: OperationStatus | undefined): boolean {
    if (status?.state !== 'not_found') return false;
    // Without a ledger the server's memory ends with the window, so the margin applies to it too.
    const isRemembered = this.contract?.retention ? this.age() >= 0 : this.isInsideWindow();
    return isRemembered && this.stamp() >= Date.parse(status.recognizedSince ?? '');
  }

  private isInsideWindow(): boolean {
    return this.age() < (this.window ?? 0) * (1 - MARGIN);
  }

  /** `NaN` for a stamp from the future: a clock has been set back, so nobody knows the age. */
  private age(): number {
    const age = this.conversation.server.clock.now() - this.stamp();
    return age < -(this.window ?? 0) * MARGIN ? NaN : Math.max(age, 0);
  }

  private stamp(): number {
    const { server, instruction } = this.conversation;
    return server.clock.stampOf(instruction, this.history);
  }
}
