import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  HttpStatus,
  Param,
  ParseUUIDPipe,
  Post,
  UseGuards,
} from '@nestjs/common';
import {
  ApiBearerAuth,
  ApiCreatedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
} from '@nestjs/swagger';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { AccountId } from '../accounts/account-id.decorator.js';
import type { Account } from '../accounts/account.entity.js';
import { CustomerGuard } from '../accounts/customer.guard.js';
import { CreateReservationDto } from './create-reservation.dto.js';
import { Reservation } from './reservation.entity.js';
import { ReservationsService } from './reservations.service.js';

@Controller('reservations')
@UseGuards(CustomerGuard)
@ApiBearerAuth()
export class ReservationsController {
  constructor(private readonly reservations: ReservationsService) {}

  @Post()
  @Idempotent('reservations.create', {
    ledger: {
      // It runs before validation, so the body may be missing.
      id: (request: { body?: CreateReservationDto }) => request.body?.purchaseOrder,
      describe: ({ body, user }: { body?: CreateReservationDto; user: Account }) =>
        body?.purchaseOrder &&
        `Reservation for ${body.purchaseOrder}, ${user.id}, ${body.quantity} × ${body.sku}`,
      reference: (reservation: Reservation) => reservation.id,
      retention: { afterRelease: '30d' },
    },
    afterWindow: 'reconcile',
  })
  @ApiCreatedResponse({ type: Reservation })
  create(
    @AccountId() accountId: string,
    @Body() reservation: CreateReservationDto,
  ): Promise<Reservation> {
    return this.reservations.create(accountId, reservation);
  }

  @Get()
  @ApiOkResponse({ type: [Reservation] })
  findAll(@AccountId() accountId: string): Promise<Reservation[]> {
    return this.reservations.findAll(accountId);
  }

  @Delete(':id')
  @HttpCode(HttpStatus.NO_CONTENT)
  @Idempotent('reservations.cancel')
  @ApiNoContentResponse()
  cancel(@AccountId() accountId: string, @Param('id', ParseUUIDPipe) id: string): Promise<void> {
    return this.reservations.cancel(accountId, id);
  }
}
