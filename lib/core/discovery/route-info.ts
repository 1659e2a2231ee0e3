/** One write route. It has either an `operation`, with the terms that follow it, or a `reason`. */
export interface RouteInfo {
  /** Its method and the path that callers use, as in `POST /orders`. Of several paths, the first. */
  route: string;
  /** As in `OrdersController.create`. */
  handler: string;
  /** The name that scopes its keys. */
  operation?: string;
  /** What protects it. */
  declaredBy?: '@Idempotent' | 'everyRoute';
  /** Whether the handler's writes commit with its record, as the `ambient` option decides. */
  mode?: 'transaction' | 'no-transaction';
  /** Where its account comes from: the default, an `account` function, or nowhere. */
  account?: 'request.user' | 'function' | 'anonymous';
  /** Why it is unprotected. */
  reason?: string;
}
