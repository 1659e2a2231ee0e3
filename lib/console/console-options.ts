import type { ConsoleOptions } from '../core/idempotency.options.js';

/** Refuses a console that would be open to anyone, or whose decisions would have no author. */
export function checkConsoleOptions(options: ConsoleOptions): void {
  if (!options.guards?.length) {
    throw new Error(
      `"console" of IdempotencyModule has no guard, so it cannot know who is asking. List a guard ` +
        `that signs people in, in "guards".`,
    );
  }
  if (typeof options.authorize !== 'function') {
    throw new Error(
      `"console" of IdempotencyModule has no "authorize", so anyone who can sign in could read ` +
        `every account's operations and allow a second charge. Add a line such as ` +
        `authorize: (request, action) => request.user.roles.includes('support').`,
    );
  }
  if (typeof options.actor !== 'function') {
    throw new Error(
      `"console" of IdempotencyModule has no "actor", so its decisions would have no author. ` +
        `Give a function such as (request) => request.user.email.`,
    );
  }
  if (!['undefined', 'string', 'function'].includes(typeof options.businessIdLabel)) {
    throw new Error(
      `"console.businessIdLabel" of IdempotencyModule is no text. Give one such as 'Order number', ` +
        `or a function that gives one for an operation's name.`,
    );
  }
}

export function businessIdLabelOf(options: ConsoleOptions | undefined, operation: string): string {
  const given = options?.businessIdLabel;
  return (typeof given === 'function' ? given(operation) : given) || 'Number';
}
