import {
  isConclusive,
  nextStep,
  onLease,
  onFinding,
  timeAllowed,
} from '../../lib/outbox/machine/effect-machine.js';

const handler = {
  authority: 'payments',
  payment: false,
  label: null,
  window: 100_000,
  timeout: 30_000,
  absentAfter: 5000,
  maxTries: 5,
  backoff: { initial: 1000, max: 4000 },
  provider: { lookup: () => undefined },
};
const plain = { ...handler, window: 0 };
const blind = { ...plain, provider: {} };

const pending = {
  authority: 'payments',
  payment: 0,
  label: null,
  state: 'pending',
  tries: 0,
  token: null,
  firstSentAt: null,
  lastSentAt: null,
};
const unknown = { ...pending, state: 'unknown', tries: 1, firstSentAt: 1000, lastSentAt: 2000 };

/** The effect after a lease at `at` and a finding 10 ms later. */
function after(before, options, at, state) {
  const attempt = { before, at, step: nextStep(before, options, at) };
  const leased = { ...before, ...onLease(attempt, options, 'token') };
  return { ...leased, ...onFinding(attempt, leased, { state }, options, at + 10) };
}

describe("an effect's state machine", () => {
  it.each([
    ['pending', pending, blind, 1e9, 'deliver'],
    ['unknown inside the window', unknown, handler, 90_999, 'deliver'],
    ["unknown in the window's last tenth", unknown, handler, 91_000, 'lookup'],
    ['unknown with no window', unknown, plain, 2000, 'lookup'],
    ['unknown with no window, on a clock that went back', unknown, plain, 500, 'lookup'],
    ['unknown with no window and no lookup', unknown, blind, 2000, 'wait-for-person'],
    ['with another authority', { ...unknown, authority: 'old' }, handler, 2000, 'wait-for-person'],
    ['unsent, whatever its authority', { ...pending, authority: 'old' }, handler, 2000, 'deliver'],
    ['unknown and out of tries', { ...unknown, tries: 5 }, handler, 2000, 'lookup'],
    ['held', { ...pending, heldSince: 1 }, handler, 2000, 'wait-for-person'],
    ['erased', { ...unknown, payload: null }, handler, 2000, 'wait-for-person'],
    ['out of tries', { ...pending, tries: 5 }, handler, 2000, 'wait-for-person'],
  ])('chooses the step for an effect that is %s', (_, effect, options, now, step) => {
    expect(nextStep(effect, options, now)).toBe(step);
  });

  it.each([
    ['deliver', pending, { state: 'unknown', tries: 1, firstSentAt: 5000, lastSentAt: 5000 }],
    ['deliver', unknown, { state: 'unknown', tries: 2, firstSentAt: 1000, lastSentAt: 5000 }],
    ['lookup', unknown, { tries: 2 }],
    ['wait-for-person', unknown, {}],
  ])('records a lease to %s before the step is taken', (step, before, changes) => {
    const lease = {
      token: 't',
      dueAt: 36_000,
      ...(step !== 'wait-for-person' && { authority: 'payments' }),
    };
    expect(onLease({ before, step, at: 5000 }, handler, 't')).toEqual({ ...lease, ...changes });
  });

  const later = expect.any(Number);
  it.each([
    ['a first try not sent', pending, blind, 5000, 'not-sent', ['pending', null, later]],
    ['a resend not sent', unknown, handler, 5000, 'not-sent', ['unknown', 2000, later]],
    ['no answer', pending, handler, 5000, 'unknown', ['unknown', 5000, later]],
    ['no answer, and no way to ask', pending, blind, 5000, 'unknown', ['unknown', 5000, null]],
    ['the last try', { ...pending, tries: 4 }, handler, 5000, 'not-sent', ['pending', null, null]],
    ['"absent" asked too early', unknown, plain, 36_999, 'absent', ['unknown', 2000, 37_000]],
    ['"absent" asked in time', unknown, plain, 37_000, 'absent', ['pending', 2000, 37_010]],
    ['a failed lookup', unknown, plain, 1e9, 'unknown', ['unknown', 2000, later]],
  ])('follows %s', (_, before, options, at, finding, [state, lastSentAt, dueAt]) => {
    expect(after(before, options, at, finding)).toMatchObject({
      state,
      lastSentAt,
      dueAt,
      token: null,
    });
  });

  it.each([
    [0, 1000],
    [1, 2000],
    [3, 4000],
  ])('after %i earlier tries, waits between half of %i ms and all of it', (tries, ceiling) => {
    const waits = Array.from(
      { length: 200 },
      () => after({ ...pending, tries }, handler, 0, 'unknown').dueAt - 10,
    );

    expect(Math.min(...waits)).toBeGreaterThanOrEqual(ceiling / 2);
    expect(Math.max(...waits)).toBeLessThanOrEqual(ceiling);
    expect(new Set(waits).size).toBeGreaterThan(1);
  });

  it.each([
    [pending, 'deliver', 30_000],
    [unknown, 'deliver', 11_000],
    [unknown, 'lookup', 30_000],
  ])("ends a resend, and only a resend, with the provider's window", (before, step, time) => {
    expect(timeAllowed({ before, step, at: 90_000 }, handler)).toBe(time);
  });

  it.each([
    ['confirmed', 0, { lastSentAt: 3000 }, true],
    ['failed', 0, {}, true],
    ['failed', 0, { lastSentAt: 3000 }, false],
    ['failed', 0, { token: 't', dueAt: 1e9 }, false],
    ['absent', 36_999, {}, false],
    ['absent', 37_000, {}, true],
    ['absent', 37_000, { lastSentAt: 37_001 }, false],
    ['unknown', 37_000, {}, false],
  ])('judges a check that found "%s" at %i, after the changes %j', (state, at, changes, counts) => {
    const question = { before: unknown, step: 'lookup', at };
    expect(isConclusive(question, { ...unknown, ...changes }, { state }, handler, 50_000)).toBe(
      counts,
    );
  });
});
