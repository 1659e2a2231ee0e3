import { HttpStatus } from '@nestjs/common';
import {
  EffectHandler,
  EffectRefusedError,
  type Effect,
  type EffectLookup,
  type EffectOutcome,
} from 'nestjs-typeorm-idempotency';
import { OrdersService } from '../orders/orders.service.js';
import { ShopConfig } from '../shop.config.js';

export interface ChargeRequest {
  orderId: number;
  amount: number;
  card: string;
}

interface Charge {
  id: string;
  status: 'paid' | 'declined';
}

@EffectHandler('charge', { payment: true, authority: 'payments', window: '24h', timeout: '5s' })
export class ChargeHandler implements EffectHandler<ChargeRequest> {
  constructor(
    private readonly config: ShopConfig,
    private readonly orders: OrdersService,
  ) {}

  async deliver({ key, payload, signal }: Effect<ChargeRequest>): Promise<{ reference: string }> {
    const response = await fetch(`${this.config.providerUrl}/charges`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', 'Idempotency-Key': key },
      body: JSON.stringify({ amount: payload.amount, card: payload.card }),
      signal,
    });
    if (response.status === HttpStatus.PAYMENT_REQUIRED) {
      const declined = (await response.json()) as Charge;
      throw new EffectRefusedError('The card was declined.', { reference: declined.id });
    }
    // Any other error leaves the charge unknown, and it is sent again under the same key.
    const { id } = await read<Charge>(response);
    return { reference: id };
  }

  /** Asked in place of a resend, once the provider may have forgotten the key. */
  async lookup({ key, signal }: Effect<ChargeRequest>): Promise<EffectLookup> {
    const response = await fetch(`${this.config.providerUrl}/charges?key=${key}`, { signal });
    const [charge] = await read<Charge[]>(response);
    if (!charge) return { state: 'absent' };
    return { state: charge.status === 'paid' ? 'confirmed' : 'failed', reference: charge.id };
  }

  /** Its writes, and the shipment that they enqueue, commit exactly once, whoever settled the charge. */
  async settled({ key, payload }: Effect<ChargeRequest>, { state }: EffectOutcome): Promise<void> {
    const isPaid = state === 'confirmed';
    await this.orders.recordCharge({ key, orderId: payload.orderId, isPaid });
  }
}

async function read<Body>(response: Response): Promise<Body> {
  if (!response.ok) throw new Error(`The provider answered ${response.status}.`);
  return (await response.json()) as Body;
}
