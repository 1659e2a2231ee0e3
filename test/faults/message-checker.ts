import { groupBy, type Violation } from './checker.js';
import { updateOf } from './payments.js';

export interface Messages {
  /** How many updates each sequence has committed. */
  feeds: { id: number; updates: number }[];
  /** The mails that were committed. */
  mails: string[];
  /** All that the provider got, in the order in which it came. */
  received: string[];
}

const IS_MESSAGE = /^update-|-mail-/;

/** Compares the mails and updates that were committed with those that the provider got. */
export function checkMessages({ feeds, mails, received }: Messages): Violation[] {
  const sequences = feeds.map(({ id, updates }) =>
    Array.from({ length: updates }, (_, index) => updateOf(id, index + 1)),
  );
  const committed = new Set([...mails, ...sequences.flat()]);
  const copies = groupBy(
    received.filter((message) => IS_MESSAGE.test(message)),
    String,
  );
  const arrivals = new Map([...copies.keys()].map((message, index) => [message, index]));
  const overtakes = (message: string, index: number, sequence: string[]) =>
    index > 0 && arrivals.get(message)! < arrivals.get(sequence[index - 1])!;

  const breaches = {
    'no effect is stranded': [...committed].filter((message) => !copies.has(message)),
    'no effect is sent twice': [...copies.keys()].filter((it) => copies.get(it)!.length > 1),
    'no effect is sent without its commit': [...copies.keys()].filter((it) => !committed.has(it)),
    'a sequence keeps its order': sequences.flatMap((sequence) => sequence.filter(overtakes)),
  };
  return Object.entries(breaches).flatMap(([rule, all]) => all.map((detail) => ({ rule, detail })));
}
