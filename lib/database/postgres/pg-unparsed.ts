import type { Row } from '../sql.js';

type Result = { rows: Row[] };
type Callback = (error: Error | null, result: Result) => void;

interface NativeQuery {
  submit(client: unknown): void;
}

/** The parts of `pg`'s client, and of its wrapper of pg-native, that are used here. */
export interface ParsingClient {
  native?: { _types: object };
  query(query: object, values?: readonly unknown[]): unknown;
}

const AS_TEXT = { getTypeParser: () => String };

/** As `client.query`, but each value comes back as text, whatever parsers the app has set. */
export function queryAsText(
  client: ParsingClient,
  text: string,
  values: readonly unknown[],
): Promise<Result> {
  const { native } = client;
  if (!native) return client.query({ text, types: AS_TEXT }, values) as Promise<Result>;

  // pg-native has parsers only for a whole client, so they are replaced while this statement runs.
  const { Query } = client.constructor as unknown as {
    Query: new (text: string, values: readonly unknown[], callback: Callback) => NativeQuery;
  };
  return new Promise((resolve, reject) => {
    let types: object | undefined;
    const query = new Query(text, values, (error, result) => {
      if (types) native._types = types;
      return error ? reject(error) : resolve(result);
    });
    const submit = query.submit.bind(query);
    query.submit = (on) => {
      [types, native._types] = [native._types, AS_TEXT];
      submit(on);
    };
    client.query(query);
  });
}
