import type { Answer } from '../keys/claim-result.js';
import type { Attempt } from './attempt.js';
import type { Ending } from './ending.js';

/** Runs the handler, through `attempt.run`, and resolves once its whole answer is in hand. */
export type Work = (attempt: Attempt) => Promise<Ending>;

/** With `committed` and `rolled_back`, the answer that the transport holds is the one to send. */
export type Outcome =
  Answer | { kind: 'committed'; failed: boolean } | { kind: 'rolled_back'; recorded?: boolean };
