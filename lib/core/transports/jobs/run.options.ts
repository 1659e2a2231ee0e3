import type { IdempotentOptions, Identifier, LedgerOptions } from '../../idempotency.options.js';

/** What `IdempotencyService.run` is to do once. Options left out take the module's defaults. */
export interface RunOptions<Input = unknown> extends Omit<
  IdempotentOptions,
  | 'account'
  | 'header'
  | 'keyPattern'
  | 'key'
  | 'required'
  | 'fingerprint'
  | 'origin'
  | 'ledger'
  | 'manualAck'
  | 'maxUploadBytes'
> {
  account: Identifier;
  operation: string;
  /** Any printable text of up to 255 characters, or a whole number. */
  key: Identifier;
  /** What was asked. The same key with another input is refused. */
  input?: Input;
  ledger?:
    | boolean
    | (Omit<LedgerOptions, 'id'> & { id?: (input: Input) => Identifier | null | undefined });
  /** From `OperationLedger.authorize`: permits one more effect for a known business id. */
  intent?: string;
  /** When the instruction was first sent, such as the time at which its job was queued. */
  firstSent?: Date;
}
