import type { Inquiry } from './history.js';
import type { Instance } from './instance.js';
import { type Instruction, operationOf } from './payments.js';

/** Support staff, who ask for statuses and decide about operations, and all that they were told. */
export class Staff {
  readonly inquiries: Inquiry[] = [];
  /** The keys whose dismissal was acknowledged. */
  readonly dismissed = new Set<string>();

  /** `undefined` where no status came. */
  async inquire(at: Instance, instruction: Instruction): Promise<Inquiry['state'] | undefined> {
    const { key } = instruction;
    const operation = encodeURIComponent(operationOf(instruction));
    const sent = Date.now();
    const answer = await at.request('GET', `/idempotency/operations/${operation}/${key}`);
    if (answer?.status !== 200) return undefined;
    const { state } = JSON.parse(answer.body);
    this.inquiries.push({ key, sent, ended: Date.now(), state });
    return state;
  }

  /** Decides that it must not run. Gives `dismissed`, the code of the refusal, or `undefined`. */
  async dismiss(at: Instance, { route, key }: Instruction): Promise<string | undefined> {
    const answer = await at.request('POST', `/dismissals/${route}/${key}`);
    if (answer?.status !== 201) return undefined;
    const { outcome } = JSON.parse(answer.body);
    if (outcome === 'dismissed') this.dismissed.add(key);
    return outcome;
  }
}
