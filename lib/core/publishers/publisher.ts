/** A call of a publisher's method, ready to be made once the attempt has committed. */
export interface HeldCall {
  /** Names the queue or the client in a log. */
  readonly target: string;
  /** What the caller gets meanwhile. */
  readonly result: unknown;
  readonly send: () => Promise<unknown>;
}

/** One kind of queue or client. Its package is never imported, since an app may not have it. */
export interface Publisher<Instance = object> {
  /** The methods by which an instance is recognized. */
  readonly signature: readonly string[];
  /** For each method that publishes, how to hold a call of it. */
  readonly methods: Record<
    string,
    (instance: Instance, original: never, ...args: never[]) => HeldCall
  >;
}
