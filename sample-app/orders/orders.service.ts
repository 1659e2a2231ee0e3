import { Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { EffectOutbox } from 'nestjs-typeorm-idempotency';
import { Repository } from 'typeorm';
import type { LineItemDto } from '../products/line-item.dto.js';
import { ProductsService } from '../products/products.service.js';
import { OrderCharge } from './order-charge.entity.js';
import { Order } from './order.entity.js';

export interface ShipRequest {
  orderId: number;
}

@Injectable()
export class OrdersService {
  constructor(
    @InjectRepository(Order) private readonly orders: Repository<Order>,
    @InjectRepository(OrderCharge) private readonly charges: Repository<OrderCharge>,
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
      isShipping: false,
    });
  }

  findAll(accountId: string): Promise<Order[]> {
    return this.orders.find({ where: { accountId }, order: { id: 'ASC' } });
  }

  find(accountId: string, id: number): Promise<Order | null> {
    return this.orders.findOneBy({ accountId, id });
  }

  async findOne(accountId: string, id: number): Promise<Order> {
    const order = await this.find(accountId, id);
    if (!order) throw new NotFoundException(`You have no order ${id}.`);
    return order;
  }

  /** The order is paid for as long as any of its charges is, and is shipped once however many are. */
  async recordCharge(charge: OrderCharge): Promise<void> {
    const { orderId } = charge;
    // First, since its row lock makes two charges of one order take turns.
    await this.orders.update(orderId, { status: 'declined' });
    await this.charges.save(charge);
    // Not `existsBy`, whose subquery could read an old snapshot on MySQL, and is refused here.
    if ((await this.charges.countBy({ orderId, isPaid: true })) === 0) return;

    await this.orders.update(orderId, { status: 'paid' });
    const { affected } = await this.orders.update(
      { id: orderId, isShipping: false },
      { isShipping: true },
    );
    if (affected) await this.effects.enqueue('ship', { orderId } satisfies ShipRequest);
  }

  async markShipped(id: number, shipment = 'unknown'): Promise<void> {
    await this.orders.update(id, { shipment });
  }
}
