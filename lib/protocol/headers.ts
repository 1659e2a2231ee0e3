/** The request and response headers of the protocol. */
export const HEADERS = {
  key: 'Idempotency-Key',
  firstSent: 'Idempotency-First-Sent',
  intent: 'Idempotency-Intent',
  replayed: 'Idempotent-Replayed',
  reconciled: 'Idempotent-Reconciled',
  problem: 'Idempotency-Problem',
} as const;
