import { randomUUID } from 'node:crypto';
import {
  BadRequestException,
  Body,
  Controller,
  HttpCode,
  HttpException,
  Post,
  Redirect,
  UnauthorizedException,
  UploadedFile,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import { InjectRepository } from '@nestjs/typeorm';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { createIdempotentClient } from 'nestjs-typeorm-idempotency/client';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';
import { databases, useApp } from '../../support/index.js';
import { useNetwork } from './network.js';

export const HOUR = 3_600_000;
/** The window of the operations whose tests really outwait it. */
export const BRIEF = 200;

@Entity('bookings')
class Booking {
  @PrimaryGeneratedColumn() id: number;
  @Column() seat: string;
}

/** What the next runs of a handler do after their write. */
const steps: (() => unknown)[] = [];

export const throws = (status: number) => () => {
  throw new HttpException('Refused by the handler', status);
};

const signedIn = {
  canActivate(context) {
    if (context.switchToHttp().getRequest().user) return true;
    throw new UnauthorizedException();
  },
};

const Seat = () =>
  Body('seat', {
    transform(seat) {
      if (typeof seat === 'string') return seat;
      throw new BadRequestException('A booking needs a seat');
    },
  });

/** One route for each kind of contract. An operation's name is its path. */
@Controller()
@UseGuards(signedIn)
class BookingsController {
  constructor(@InjectRepository(Booking) private readonly bookings: Repository<Booking>) {}

  @Post('plain')
  @Idempotent('plain', { window: HOUR })
  plain(@Seat() seat) {
    return this.book(seat);
  }

  @Post('keeps-errors')
  @Idempotent('keeps-errors', { record: () => true })
  keepsErrors(@Seat() seat) {
    return this.book(seat);
  }

  @Post('no-transaction')
  @Idempotent('no-transaction', { ambient: false, timeout: 500 })
  noTransaction(@Seat() seat) {
    return this.book(seat);
  }

  @Post('small')
  @Idempotent('small', { maxResponseBytes: 100, ledger: true })
  small(@Seat() seat) {
    return this.book(seat);
  }

  @Post('redirects')
  @Redirect('/ticket', 303)
  @Idempotent('redirects')
  async redirects(@Seat() seat) {
    await this.book(seat);
  }

  @Post('brief')
  @Idempotent('brief', { window: BRIEF, ledger: true })
  brief(@Seat() seat) {
    return this.book(seat);
  }

  @Post('reject')
  @Idempotent('reject', { window: HOUR, ledger: { id: (request) => request.body.seat } })
  reject(@Seat() seat) {
    return this.book(seat);
  }

  @Post('hold')
  @Idempotent('hold', { afterWindow: 'hold' })
  hold(@Seat() seat) {
    return this.book(seat);
  }

  @Post('reconcile')
  @Idempotent('reconcile', { afterWindow: 'reconcile' })
  reconcile(@Seat() seat) {
    return this.book(seat);
  }

  @Post('bodiless')
  @HttpCode(204)
  @Idempotent('bodiless', { afterWindow: 'reconcile' })
  async bodiless(@Seat() seat) {
    await this.book(seat);
  }

  @Post('external')
  @Idempotent('external', { ledger: { external: { authority: 'airline', window: 0 } } })
  external(@Seat() seat) {
    return this.book(seat);
  }

  @Post('partner')
  @Idempotent('partner', { header: 'X-Request-Id', keyPattern: /seat:.+/ })
  partner(@Seat() seat) {
    return this.book(seat);
  }

  @Post('upload')
  @Idempotent('upload')
  @UseInterceptors(FileInterceptor('passport'))
  async upload(@Seat() seat, @UploadedFile() file) {
    await this.book(seat);
    return [file.originalname, file.mimetype, [...file.buffer]];
  }

  private async book(seat: string) {
    const booking = await this.bookings.save({ seat });
    if (seat.startsWith('taken')) throws(409)();
    await steps.shift()?.();
    return booking;
  }
}

/** A copy, as a store would give it back, that was prepared `age` milliseconds earlier. */
export function saved(instruction, age = 0) {
  const preparedAt = new Date(Date.parse(instruction.preparedAt) - age).toISOString();
  return JSON.parse(JSON.stringify({ ...instruction, preparedAt }));
}

/** The app behind a faulty network. Each test has a seat of its own, which is also its key. */
export function useBookings(configure?) {
  // What the client does is the same on every database.
  const app = useApp(
    { database: databases[0] },
    {
      entities: [Booking],
      controllers: [BookingsController],
      idempotency: { routes: { path: 'idempotency', guards: [signedIn] } },
      configure,
    },
  );
  const network = useNetwork(app);
  let seat: string;
  beforeEach(() => {
    seat = randomUUID();
    steps.length = 0;
  });

  return {
    app,
    network,
    client: (options = {}) =>
      createIdempotentClient({
        baseUrl: network.url,
        contract: '/idempotency/contract',
        headers: () => ({ 'x-account': 'alice' }),
        ...options,
      }),
    booking: (operation = 'plain') => ({
      operation,
      key: seat,
      path: `/${operation}`,
      body: { seat },
    }),
    booked: (which = seat) => app.count(Booking, { seat: which }),
    onRuns: (...next) => void steps.push(...next),
  };
}
