import type { RoutesOptions } from '../../../idempotency.options.js';
import type { Delivery } from '../../../operation/delivery.js';
import type { RouteMounter } from './route-mounter.js';

/** The path of the delivery's status, where the status routes are mounted. */
export function statusUrlOf(
  { operation, key }: Delivery,
  routes: RoutesOptions | undefined,
  mounter: RouteMounter,
): string | undefined {
  const segments = [operation.name, key].map(encodeURIComponent);
  return routes && mounter.urlOf(routes.path, 'operations', ...segments);
}
