const FRAME = /^\s+at .*(?::\d+:\d+|<anonymous>)\)?$/;
const CODE = /^\w{1,40}$/;

/** An error's name, code and stack frames. Its message is left out, since it may quote a payload. */
export function describeWithoutMessage(error: unknown): string {
  const { name, code, message, stack } = Object(error) as Record<string, unknown>;
  if (typeof name !== 'string' || typeof stack !== 'string') return 'a value that is not an Error';

  // A message can hold lines that look like frames.
  const text = typeof message === 'string' ? stack.replace(message, '') : stack;
  const frames = text
    .split('\n')
    .slice(1)
    .filter((line) => FRAME.test(line));
  const title = typeof code === 'string' && CODE.test(code) ? `${name} (${code})` : name;
  return [title, ...frames].join('\n');
}
