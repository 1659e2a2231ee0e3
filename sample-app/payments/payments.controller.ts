import {
  Body,
  Controller,
  Get,
  HttpCode,
  HttpStatus,
  Param,
  ParseUUIDPipe,
  Post,
  UseGuards,
} from '@nestjs/common';
import { ApiAcceptedResponse, ApiBearerAuth, ApiOkResponse } from '@nestjs/swagger';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { AccountId } from '../accounts/account-id.decorator.js';
import { CustomerGuard } from '../accounts/customer.guard.js';
import { CheckoutDto } from './checkout.dto.js';
import { OrderTitleGuard, type CheckoutRequest } from './order-title.guard.js';
import { PaymentStatusDto } from './payment-status.dto.js';
import { Payment } from './payment.entity.js';
import { PaymentsService } from './payments.service.js';

@Controller('payments')
@UseGuards(CustomerGuard)
@ApiBearerAuth()
export class PaymentsController {
  constructor(private readonly payments: PaymentsService) {}

  @Post()
  @HttpCode(HttpStatus.ACCEPTED)
  @UseGuards(OrderTitleGuard)
  @Idempotent('payments.create', {
    ledger: {
      // Whatever the keys, two tabs cannot pay for one order, unless its card has been declined.
      id: ({ body }: { body?: CheckoutDto }) => body?.orderId,
      freeOnRefusal: true,
      describe: (request: CheckoutRequest) => request.orderTitle,
      reference: (payment: Payment) => payment.id,
    },
    afterWindow: 'hold',
  })
  @ApiAcceptedResponse({ type: Payment })
  checkOut(@AccountId() accountId: string, @Body() checkout: CheckoutDto): Promise<Payment> {
    return this.payments.checkOut(accountId, checkout);
  }

  @Get(':id')
  @ApiOkResponse({ type: PaymentStatusDto })
  statusOf(
    @AccountId() accountId: string,
    @Param('id', ParseUUIDPipe) id: string,
  ): Promise<PaymentStatusDto> {
    return this.payments.statusOf(accountId, id);
  }
}
