import { Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { IsNull, Repository } from 'typeorm';
import type { LineItemDto } from '../products/line-item.dto.js';
import { ProductsService } from '../products/products.service.js';
import { Order } from './order.entity.js';

export interface ShipRequest {
  orderId: number;
}

@Injectable()
export class OrdersService {
  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    private readonly products: ProductsService,
    private readonly effects: EffectOutbox,
  ) {}

  /** No transaction is passed around: both writes join the one that `@Idempotent` has opened. */
  async create(accountId: string, { sku, quantity }: LineItemDto): Promise<Order> {
    const { price } = await this.products.take({ sku, quantity });
    return this.orders.save({
      accountId,
      sku,
      quantity,
      total: price * quantity,
      status: 'new',
      shipment: null,
      chargeKey: null,
    });
  }

  findAll(accountId: string): Promise<Order[]> {
    return this.orders.find({ where: { accountId }, order: { id: 'ASC' } });
  }

  async findOne(accountId: string, id: number): Promise<Order> {
    const order = await this.orders.findOneBy({ accountId, id });
    if (!order) throw new NotFoundException(`You have no order ${id}.`);
    return order;
  }

  /** An order that support has let be paid a second time is still shipped once. */
  async markPaid(id: number, chargeKey: string): Promise<void> {
    const { affected } = await this.orders.update({ id, chargeKey: IsNull() }, { chargeKey });
    if (affected) await this.effects.enqueue('ship', { orderId: id } satisfies ShipRequest);
    await this.orders.update(id, { status: 'paid', chargeKey });
  }

  /** A paid order stays paid, unless support has found that its own charge did not happen. */
  async markDeclined(id: number, chargeKey: string): Promise<void> {
    await this.orders.update({ id, status: 'new' }, { status: 'declined' });
    await this.orders.update({ id, chargeKey }, { status: 'declined' });
  }

  async markShipped(id: number, shipment = 'unknown'): Promise<void> {
    await this.orders.update(id, { shipment });
  }
}
