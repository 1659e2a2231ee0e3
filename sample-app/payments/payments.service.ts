import { Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { EffectOutbox, OperationLedger } from 'nestjs-typeorm-idempotency';
import { Repository } from 'typeorm';
import { OrdersService } from '../orders/orders.service.js';
import type { ChargeRequest } from './charge.handler.js';
import type { CheckoutDto } from './checkout.dto.js';
import type { PaymentStatusDto } from './payment-status.dto.js';
import { Payment } from './payment.entity.js';

@Injectable()
export class PaymentsService {
  constructor(
    @InjectRepository(Payment) private readonly payments: Repository<Payment>,
    private readonly orders: OrdersService,
    private readonly effects: EffectOutbox,
    private readonly ledger: OperationLedger,
  ) {}

  async checkOut(accountId: string, { orderId, card }: CheckoutDto): Promise<Payment> {
    const { total: amount } = await this.orders.findOne(accountId, orderId);

    // Nothing is sent yet. The charge commits with the payment, or not at all.
    await this.effects.enqueue('charge', { orderId, amount, card } satisfies ChargeRequest);
    return this.payments.save({ accountId, orderId, amount });
  }

  async statusOf(accountId: string, id: string): Promise<PaymentStatusDto> {
    const payment = await this.payments.findOneBy({ accountId, id });
    if (!payment) throw new NotFoundException(`You have no payment ${id}.`);
    const operation = { account: accountId, operation: 'payments.create', reference: payment.id };
    const { effects } = await this.ledger.find(operation);
    return {
      ...payment,
      charge: effects?.find(({ name }) => name === 'charge')?.state ?? 'unknown',
    };
  }
}
