import { EffectHandler, type Effect, type EffectOutcome } from 'nestjs-typeorm-idempotency';
import { ShopConfig } from '../shop.config.js';
import { OrdersService, type ShipRequest } from './orders.service.js';

@EffectHandler('ship', { label: 'Shipment', authority: 'carrier', window: '24h', timeout: '5s' })
export class ShipHandler implements EffectHandler<ShipRequest> {
  constructor(
    private readonly config: ShopConfig,
    private readonly orders: OrdersService,
  ) {}

  async deliver({ key, payload, signal }: Effect<ShipRequest>): Promise<{ reference: string }> {
    const response = await fetch(`${this.config.providerUrl}/shipments`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', 'Idempotency-Key': key },
      body: JSON.stringify(payload),
      signal,
    });
    if (!response.ok) throw new Error(`The carrier answered ${response.status}.`);
    const { id } = (await response.json()) as { id: string };
    return { reference: id };
  }

  async settled({ payload }: Effect<ShipRequest>, outcome: EffectOutcome): Promise<void> {
    if (outcome.state === 'confirmed')
      await this.orders.markShipped(payload.orderId, outcome.reference);
  }
}
