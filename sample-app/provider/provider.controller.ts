import {
  Body,
  Controller,
  Get,
  Headers,
  HttpStatus,
  Post,
  Put,
  Query,
  Res,
  ServiceUnavailableException,
} from '@nestjs/common';
import type { Response } from 'express';
import { ChargeDto } from './charge.dto.js';
import { SwitchesDto } from './switches.dto.js';

export interface BookedCharge {
  id: string;
  key?: string;
  amount: number;
  status: 'paid' | 'declined';
  /** How many requests have carried its key. */
  requests: number;
}

export interface Shipment {
  id: string;
  key: string;
  orderId: number;
}

/** Plays a payment provider and a carrier. It shares nothing with the shop, and keeps its books in memory. */
@Controller()
export class ProviderController {
  private readonly books: BookedCharge[] = [];
  private readonly shipments: Shipment[] = [];
  private switches = new SwitchesDto();

  @Post('charges')
  charge(
    @Headers('idempotency-key') key: string | undefined,
    @Body() request: ChargeDto,
    @Res() response: Response,
  ): void {
    this.assertUp();
    const known = key === undefined ? undefined : this.books.find((charge) => charge.key === key);
    const charge = known ?? this.book(key, request);
    charge.requests++;

    const status = charge.status === 'paid' ? HttpStatus.CREATED : HttpStatus.PAYMENT_REQUIRED;
    if (this.switches.loseReplies) response.destroy();
    else response.status(status).json(charge);
  }

  @Get('charges')
  findAll(@Query('key') key?: string): BookedCharge[] {
    this.assertUp();
    return this.books.filter((charge) => key === undefined || charge.key === key);
  }

  @Post('shipments')
  ship(@Headers('idempotency-key') key: string, @Body('orderId') orderId: number): Shipment {
    const known = this.shipments.find((shipment) => shipment.key === key);
    if (known) return known;
    const shipment = { id: `sh_${this.shipments.length + 1}`, key, orderId };
    this.shipments.push(shipment);
    return shipment;
  }

  @Get('shipments')
  findShipments(): Shipment[] {
    return this.shipments;
  }

  @Put('switches')
  setSwitches(@Body() switches: SwitchesDto): SwitchesDto {
    this.switches = switches;
    return switches;
  }

  private book(key: string | undefined, { amount, card }: ChargeDto): BookedCharge {
    const status = card === 'tok_declined' ? 'declined' : 'paid';
    const id = `ch_${this.books.length + 1}`;
    const charge: BookedCharge = { id, key, amount, status, requests: 0 };
    this.books.push(charge);
    return charge;
  }

  private assertUp(): void {
    if (this.switches.down) throw new ServiceUnavailableException();
  }
}
