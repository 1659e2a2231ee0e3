/** What is known of an operation. Only `failed` and a vouched-for `not_found` mean "no effect". */
export type OperationState =
  'in_progress' | 'completed' | 'failed' | 'partial' | 'unknown' | 'held' | 'not_found';

/** `pending`: known not to have happened yet. `unknown`: it may have happened. */
export type EffectState = 'pending' | 'unknown' | 'confirmed' | 'failed';

export interface EffectStatus {
  /** The effect's name, or `local` for what the attempt wrote in the app's own database. */
  name: string;
  /** The system whose word settles the effect; `local` for the app's own database. */
  authority: string;
  state: EffectState;
  /** What `EffectOutbox` knows the effect by. The local effect has none. */
  key?: string;
  reference?: string;
}

/**
 * `authorized`: an intent answered the hold, so any further effect runs under a new key.
 * `never_ran`: the request may be sent again under its own key.
 */
export type HoldState = 'open' | 'happened' | 'dismissed' | 'authorized' | 'never_ran';

/** The body of `GET <path>/operations/:operation/:key`, and of a reconciled answer. */
export interface OperationStatus {
  operation: string;
  state: OperationState;
  /** With `not_found`: an instruction first sent at or after this ISO time never ran. */
  recognizedSince?: string;
  /** When the operation was accepted, as an ISO time. Only a ledger knows it. */
  acceptedAt?: string;
  /** The status code of the original answer. */
  responseStatus?: number;
  businessId?: string;
  /** The id of the resource that the operation made. */
  reference?: string;
  effects?: EffectStatus[];
  hold?: HoldState;
}
