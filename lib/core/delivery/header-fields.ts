/** The headers of a request or message, by their names in lower case. */
export type HeaderFields = Readonly<Record<string, string | string[] | undefined>>;

export function headerOf(headers: HeaderFields, name: string): string | undefined {
  const value = headers[name.toLowerCase()];
  return Array.isArray(value) ? value.join(', ') : value;
}
