import type { IdempotencyEffect } from '../../ledger/entities/effect.entity.js';
import type { LocalState } from '../../ledger/entities/entry.entity.js';
import { awaitsSettledCall, isInline } from '../../ledger/status/derived-columns.js';
import type { EffectState, HoldState } from '../../protocol/status.js';
import type { EntryDetails } from '../entry-search.js';

const LOCAL: Record<LocalState, string> = {
  committed: 'This app carried the request out, and its changes were saved.',
  refused: 'This app refused the request.',
  unfinished: 'This app accepted the request, but none of its own changes were saved.',
  unknown: 'Whether this app ever carried the request out. It has no record either way.',
};

const ON_REVIEW =
  'This app has no record of carrying the request out, but a review found that it did.';

const HOLD: Record<HoldState, string> = {
  open: 'A delivery of this request was held, and was not run.',
  happened: 'It was reviewed, and found to have happened.',
  dismissed: 'It was reviewed and dismissed. The same request will not be run.',
  never_ran:
    'It was reviewed, and found never to have run. It may be sent again under its own key.',
  authorized: 'It was reviewed, and a new operation was authorized.',
};

const EFFECT: Record<EffectState, (effect: IdempotencyEffect) => string> = {
  pending: ({ name, authority }) => `“${name}” has not happened at ${authority} yet.`,
  unknown: ({ name, authority }) => `Whether “${name}” happened at ${authority}. It may have.`,
  confirmed: ({ name, authority }) => `“${name}” happened at ${authority}.`,
  failed: ({ name, authority }) =>
    `“${name}” did not happen at ${authority}, and will not be tried again.`,
};

/** An operation in plain words. */
export function summarize({ entry, effects, followers, isRunning }: EntryDetails): {
  known: string[];
  unknown: string[];
} {
  const known: string[] = [];
  const unknown: string[] = [];
  if (isRunning) unknown.push('How the attempt that is running now will end.');
  else if (entry.local === 'committed' && entry.responseStatus === null) known.push(ON_REVIEW);
  else if (entry.hold !== 'never_ran')
    (entry.local === 'unknown' ? unknown : known).push(LOCAL[entry.local]);
  for (const effect of effects)
    (effect.state === 'unknown' ? unknown : known).push(sentenceFor(effect));
  for (const { name } of effects.filter(awaitsSettledCall))
    known.push(`This app has not yet acted on the outcome of “${name}”.`);
  if (entry.hold) known.push(HOLD[entry.hold]);
  if (followers.length > 0) known.push('Its business id has since been tried under another key.');
  return { known, unknown };
}

function sentenceFor(effect: IdempotencyEffect): string {
  const isOpenEnded =
    isInline(effect) && effect.downstreamKey === null && effect.state === 'unknown';
  if (!isOpenEnded) return EFFECT[effect.state](effect);
  return `Which calls an attempt made to ${effect.authority}. Any of them may have happened.`;
}
