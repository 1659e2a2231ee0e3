import { Gate } from '../../support/index.js';

/** Gives a function that holds its callers until `count` of them have come. */
export function barrier(count: number): () => Promise<void> {
  const gate = new Gate();
  return () => {
    if (gate.arrivals + 1 === count) gate.open();
    return gate.pass();
  };
}
