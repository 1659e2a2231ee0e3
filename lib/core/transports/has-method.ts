export function hasMethod<Name extends string>(
  value: unknown,
  name: Name,
): value is Record<Name, () => unknown> {
  return typeof (value as Record<string, unknown> | null | undefined)?.[name] === 'function';
}
