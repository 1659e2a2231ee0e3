/** What a delivery gets once its key's record has expired. */
export type AfterWindow = 'execute' | 'reject' | 'hold' | 'reconcile';

/** What one operation promises. Durations are milliseconds. */
export interface OperationContract {
  /** What a key is unique within. Without `account`, it must be random, and 22 characters or more. */
  scope: ['account', 'operation'] | ['operation'];
  /** A request with no account may send a key too, if that is random and has 22 characters or more. */
  acceptsGuests?: true;
  keyRequired: boolean;
  /** The request header that carries the key, where that is not `Idempotency-Key`. */
  header?: string;
  /** The regular expression that a key must match, where the operation has one of its own. */
  keyPattern?: { source: string; flags: string };
  window: { startsAt: 'commit'; duration: number };
  /** What must be equal for two requests to be the same instruction. */
  fingerprint: ('method' | 'params' | 'query' | 'body' | 'files' | 'selection')[];
  /** The error statuses that are recorded, as inclusive ranges. Any other error frees a key that is not spent. */
  recordedErrors: [from: number, to: number][];
  /** Whether the handler's writes are one transaction. If not, and for a guest, an error undoes none. */
  ambient: boolean;
  /**
   * A key is spent once its attempt has done something that no rollback undoes. Every error is then
   * recorded, and if the attempt ends without an answer, each retry gets `unanswered`.
   */
  spentKey: {
    recordedErrors: [from: number, to: number][];
    unanswered: { status: 500; code: 'idempotency_interrupted' };
  };
  /** The answer to a duplicate whose first attempt is still running, after any `wait` for it. */
  concurrent: { status: 409; code: 'idempotency_key_in_progress'; wait?: number };
  afterWindow: AfterWindow;
  /** How long the ledger remembers the operation; `null` without a ledger. */
  retention: { startsAt: 'acceptance' | 'release'; duration: number } | null;
  /** Whether a business id limits the operation to one effect, whatever the key. */
  businessId: boolean;
  /** Set where the handler calls another system in line, so an error may still have had an effect. */
  external: { authority: string; window: number } | null;
}

/** The body of `GET <path>/contract`. */
export interface IdempotencyContract {
  operations: Record<string, OperationContract>;
  /** Other names that routes are known by, each with the name of its operation. */
  aliases?: Record<string, string>;
}
