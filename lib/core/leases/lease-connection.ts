import { Logger } from '@nestjs/common';
import type { Dialect } from '../dialects/dialect.js';
import { isConflict, type BatchSession } from '../dialects/session.js';
import { within } from '../dialects/within.js';

/** Longer than a batch waits for a lock, and short enough for a renewal to get a second try. */
const ANSWER_WITHIN = 4000;
const MAX_ERRORS = 2;
const MAX_CONFLICTS = 10;

class SilenceError extends Error {
  constructor() {
    super('The database gave no answer.');
  }
}

/** The connection beside the pool. It holds no state, so after any failure it is simply replaced. */
export class LeaseConnection {
  private readonly logger = new Logger('Idempotency');

  /** `patience` is how long a silent server is asked again, as a pooler that is paused must be. */
  constructor(
    private readonly dialect: Dialect,
    private readonly patience: number,
  ) {}

  /** For work that may run twice. */
  async useWithRetries<T>(work: (session: BatchSession) => Promise<T>): Promise<T> {
    const deadline = performance.now() + this.patience;
    for (let errors = 0, conflicts = 0; ;) {
      try {
        return await this.use(work);
      } catch (error) {
        if (isConflict(error) && ++conflicts < MAX_CONFLICTS) continue;
        if (error instanceof SilenceError ? performance.now() < deadline : ++errors < MAX_ERRORS)
          continue;
        this.logger.error(`Leases could not be written: ${(error as Error).message}`);
        throw error;
      }
    }
  }

  async use<T>(work: (session: BatchSession) => Promise<T>): Promise<T> {
    const connecting = this.dialect.connectBesidePool?.() as Promise<BatchSession>;
    const session = await within(ANSWER_WITHIN, connecting);
    if (!session) {
      connecting.then((late) => late.close()).catch(() => undefined);
      throw new SilenceError();
    }
    try {
      const answer = await within(
        ANSWER_WITHIN,
        work(session).then((result) => ({ result })),
      );
      if (!answer) throw new SilenceError();
      return answer.result;
    } catch (error) {
      session.sever();
      throw error;
    } finally {
      await session.close();
    }
  }
}
