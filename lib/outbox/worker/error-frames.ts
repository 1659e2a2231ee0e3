const FRAME = /^\s+at .*(?::\d+:\d+|<anonymous>)\)?$/;
const WORD = /^[\w.-]{1,60}$/;
const MAX_CAUSES = 3;

/**
 * An error's class, codes and stack frames, and those of its causes. Messages are left out, since
 * they may quote a payload.
 */
export function describeWithoutMessage(error: unknown, causes = 0): string {
  const { name, message, stack, cause, code, status, statusCode, constructor } = Object(
    error,
  ) as Record<string, unknown>;
  const codes = [code, statusCode ?? status].filter(isWord).join(', ');
  const isError = typeof name === 'string' && typeof stack === 'string';
  // Many libraries leave `name` as "Error" in their own classes.
  const className = (constructor as { name?: unknown } | undefined)?.name;
  const kinds = isError ? [...new Set([className, name].filter(isWord))] : [];
  const kind = kinds.filter((each) => each !== 'Error' || kinds.length === 1).join(' ');
  const title = `${kind || 'a value that is not an Error'}${codes && ` (${codes})`}`;
  if (!isError) return title;

  // A message can hold lines that look like frames.
  const text = typeof message === 'string' ? stack.replace(message, '') : stack;
  const frames = text
    .split('\n')
    .slice(1)
    .filter((line) => FRAME.test(line));
  const hasCause = cause !== undefined && causes < MAX_CAUSES;
  const rest = hasCause ? [`caused by ${describeWithoutMessage(cause, causes + 1)}`] : [];
  return [title, ...frames, ...rest].join('\n');
}

function isWord(value: unknown): value is string | number {
  return typeof value === 'number' || (typeof value === 'string' && WORD.test(value));
}
