import type { Outcome, Work } from '../../core/attempt/outcome.js';
import { IdempotencyError } from '../../core/idempotency.error.js';
import type { CheckedRequest } from './checked-request.js';
import { hideFromCounters } from './counters.js';
import type { Reception, SecondSend, SecondSends } from './second-send.js';

/** They ask for another try, and say nothing of what that would get. */
const TRY_LATER: Reception[] = ['idempotency_key_in_progress', 'idempotency_busy'];

const CAUSES: Partial<Record<Reception, string>> = {
  'turned-away':
    `A guard or middleware refused it, as when the first request uses up a token or ends its ` +
    `session. So a caller that lost the answer cannot learn it. Let the guard admit a retry, or ` +
    `move that check into the handler.`,
  'would-run':
    `Its handler would have run again, had the check not stopped it. Make "key" and "account" ` +
    `give the same for every send of one request, and "window" outlast a retry. No middleware ` +
    `may remove the key's header.`,
  error: `It passed the guards, but its key, account or content could not be read again.`,
  idempotency_key_reused:
    `Its content or origin differed from the first, so a middleware or guard adds something that ` +
    `varies, such as a time or an id. Leave that out with "fingerprint" or "origin".`,
  idempotency_response_erased: `The first answer was too large to store. Raise "maxResponseBytes", or return a link.`,
};

const CHANGED =
  `It was replayed, but not with the first answer's status and body. A middleware changes ` +
  `the response each time that it is sent. Make that change in an interceptor.`;

/** Sends a recorded request again, and finds out why if that is not replayed. */
export class ReplayCheck {
  constructor(
    private readonly sends: SecondSends,
    private readonly providers: () => object[],
  ) {}

  /** Call it while the first answer is still held back. */
  async check(checked: CheckedRequest): Promise<void> {
    hideFromCounters(this.providers(), this.sends);
    const second = await this.sends.send(checked.copy);
    if (!second) return;
    const { status, body, isReplay, reception } = second;
    if (isReplay) {
      checked.evidence.hasReplayed = true;
      checked.copy.onAnswer.push((first) => {
        const hasOtherBody = first.body && body && !first.body.equals(body);
        if (first.status !== status || hasOtherBody) checked.wasNotReplayed(status, CHANGED);
      });
    } else if (status !== 429 && !TRY_LATER.includes(reception)) {
      const cause = CAUSES[reception] ?? `The module refused it as ${reception}.`;
      checked.wasNotReplayed(reception === 'would-run' ? undefined : status, cause);
    }
  }

  /** Whatever the app has got wrong, a second send must not act. */
  async withoutHandler(
    send: SecondSend,
    execute: (work: Work) => Promise<Outcome>,
  ): Promise<Outcome> {
    const outcome = await execute(() => Promise.resolve({ kind: 'abandoned' }));
    if (outcome.kind === 'rolled_back') return { kind: 'refused', error: this.stop(send) };
    if (outcome.kind === 'refused') send.reception = outcome.error.code;
    return outcome;
  }

  /** The answer to a second send that has got as far as its handler. */
  stop(send: SecondSend): IdempotencyError {
    send.reception = 'would-run';
    const detail = 'checkRetries does not let a second send run its handler.';
    return new IdempotencyError('idempotency_rolled_back', detail);
  }
}
