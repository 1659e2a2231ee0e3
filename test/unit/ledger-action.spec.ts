import { chooseLedgerAction } from '../../lib/ledger/claim/ledger-action.js';

const calm = {
  now: 1000,
  hasLease: true,
  window: 100,
  rivals: [],
  recognizedSince: 500,
  holdsUndated: false,
};
const entry = (changes = {}) => ({
  entry: {
    local: 'committed',
    state: 'completed',
    hold: null,
    acceptedAt: 600,
    parameters: 'same',
    ...changes,
  },
});
const rivals = [{ local: 'committed' }];
const unfinished = { local: 'unfinished', state: 'unknown' };
const [late, old, gap] = ['late', 'unrecognized', 'gap'].map((hold) => ({ hold }));
const provider = { hold: 'provider-window' };

// The actions under reject, hold and reconcile; or one, where the policy makes no difference.
it.each([
  ['a new key', {}, ['run']],
  ['a new key whose lock is taken', { hasLease: false }, ['in-progress']],

  ['a completed entry', entry(), ['expired', late, 'reconcile']],
  ['the same without the lock', { ...entry(), hasLease: false }, ['expired', late, 'reconcile']],
  ['the same with an intent', { ...entry(), intent: 'valid' }, ['expired', late, 'reconcile']],
  ['a failed entry', entry({ local: 'refused', state: 'failed' }), ['expired', late, 'reconcile']],
  ['a partial entry', entry({ state: 'partial' }), ['expired', late, late]],
  ['an effect in doubt', entry({ state: 'unknown' }), ['expired', late, late]],
  ['other parameters', entry({ parameters: 'different' }), ['reused']],
  ['a lost secret', entry({ parameters: 'unknown' }), ['expired', late, late]],

  ['an open hold', entry({ hold: 'open' }), ['held']],
  ['the same with other parameters', entry({ hold: 'open', parameters: 'different' }), ['reused']],
  ['a hold that happened', entry({ hold: 'happened' }), ['reconcile']],
  ['the same, in part', entry({ hold: 'happened', state: 'partial' }), ['expired']],
  ['a dismissed hold', entry({ hold: 'dismissed' }), ['expired']],
  ['an authorized hold', { ...entry({ hold: 'authorized' }), intent: 'valid' }, ['expired']],

  ['a call in line that runs', { ...entry(unfinished), hasLease: false }, ['in-progress']],
  ['one that the provider remembers', entry({ ...unfinished, acceptedAt: 911 }), ['resume']],
  ['one that it may not', entry({ ...unfinished, acceptedAt: 910 }), [provider]],

  ['a record from before the ledger', { expiredRecord: 'same' }, ['expired', old, old]],
  ['the same with an intent', { expiredRecord: 'same', intent: 'valid' }, ['expired', old, old]],
  ['the same with other parameters', { expiredRecord: 'different' }, ['reused']],

  ['a known business id', { rivals }, ['exists']],
  ['a rival that runs', { rivals: [unfinished], hasLease: false }, ['in-progress']],
  ['a rival that died', { rivals: [unfinished] }, ['exists']],
  ['an intent', { rivals, intent: 'valid' }, ['run']],
  ['an intent in use', { rivals, intent: 'valid', hasLease: false }, ['in-progress']],
  ['a bad intent, though none is needed', { intent: 'invalid' }, ['intent-invalid']],

  ['a date that is vouched for', { firstSent: 500 }, ['run']],
  ['a date just before', { firstSent: 499 }, ['expired', old, old]],
  ['an older date inside the window', { firstSent: 900, recognizedSince: 999 }, ['run']],
  ['the same just outside', { firstSent: 899, recognizedSince: 999 }, ['expired', old, old]],
  ['an intent that may be swept', { firstSent: 499, intent: 'invalid' }, ['expired', old, old]],

  ["a date before a gap's end", { firstSent: 949, gapEnd: 950 }, [gap]],
  ['the same without the lock', { firstSent: 949, gapEnd: 950, hasLease: false }, ['in-progress']],
  ["a date at a gap's end", { firstSent: 950, gapEnd: 950, holdsUndated: true }, ['run']],
  ['no date after a gap', { gapEnd: 950 }, ['run']],
  ['no date while those are held', { gapEnd: 950, holdsUndated: true }, [gap]],
  [
    'an intent from before a gap',
    { rivals, firstSent: 949, gapEnd: 950, intent: 'invalid' },
    [gap],
  ],
  ['an intent from after it', { rivals, firstSent: 949, gapEnd: 950, intent: 'valid' }, ['run']],
])('chooses an action for %s', (_, facts, expected) => {
  const external = { authority: 'payments', window: 100 };
  const actions = ['reject', 'hold', 'reconcile'].map((afterWindow) =>
    chooseLedgerAction({ ...calm, ...facts }, { afterWindow, external }),
  );

  expect(actions).toEqual(expected.length === 1 ? Array(3).fill(expected[0]) : expected);
});
