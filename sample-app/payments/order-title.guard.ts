import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { CustomerRequest } from '../accounts/customer.guard.js';
import { OrdersService } from '../orders/orders.service.js';

export interface CheckoutRequest extends CustomerRequest {
  /** What the console calls the order. Absent unless it is one of the customer's own. */
  orderTitle?: string;
}

/** `ledger.describe` cannot wait for a query, so this looks the order up first. It refuses nobody. */
@Injectable()
export class OrderTitleGuard implements CanActivate {
  constructor(private readonly orders: OrdersService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<CheckoutRequest>();
    // Guards run before validation, so the body may be anything.
    const id = (request.body as { orderId?: unknown } | undefined)?.orderId;
    const isId = typeof id === 'number' && id === (id | 0);
    const order = isId ? await this.orders.find(request.user.id, id) : null;
    if (order) {
      const amount = (order.total / 100).toFixed(2);
      request.orderTitle = `Order ${order.id}, ${order.accountId}, ${amount} EUR`;
    }
    return true;
  }
}
