import { BadRequestException, Catch, Controller, UseFilters } from '@nestjs/common';
import { Ctx, EventPattern, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { InjectRepository } from '@nestjs/typeorm';
import { Idempotent } from 'nestjs-typeorm-idempotency';
import { EMPTY } from 'rxjs';
import { Column, Entity, PrimaryGeneratedColumn, type Repository } from 'typeorm';
import type { AppOptions } from '../support/index.js';

@Entity('shipment')
export class Shipment {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') ref: string;
}

export interface Rabbit {
  ack(): void;
  nack(requeue: boolean): void;
}

/** What the next runs do after their write. With none left, a run acks. */
export const script: ((rabbit: Rabbit) => unknown)[] = [];

function rabbitOf(context): Rabbit {
  return {
    ack: () => context.getChannelRef().ack(context.getMessage()),
    nack: (requeue) => context.getChannelRef().nack(context.getMessage(), false, requeue),
  };
}

@Catch(RangeError)
class DeadLetterFilter {
  catch(_, host) {
    rabbitOf(host.switchToRpc().getContext()).nack(false);
    return EMPTY;
  }
}

const validate = {
  transform(message) {
    if (message.invalid) throw new BadRequestException();
    return message;
  },
};

@Controller()
@UseFilters(DeadLetterFilter)
class ShipmentsController {
  constructor(@InjectRepository(Shipment) private readonly shipments: Repository<Shipment>) {}

  @EventPattern('ship')
  @Idempotent('ship')
  ship(@Payload(validate) message, @Ctx() context) {
    return this.write(message, context);
  }

  @EventPattern('hurry')
  @Idempotent('hurry', { timeout: 500 })
  hurry(@Payload() message, @Ctx() context) {
    return this.write(message, context);
  }

  @EventPattern('bare')
  @Idempotent('bare', { ambient: false })
  bare(@Payload() message, @Ctx() context) {
    return this.write(message, context);
  }

  @MessagePattern('quote')
  @Idempotent('quote')
  quote(@Payload() message, @Ctx() context) {
    return this.write(message, context);
  }

  @EventPattern('both')
  @Idempotent('both.first')
  first(@Payload() message, @Ctx() context) {
    return this.write(message, context);
  }

  @EventPattern('both')
  @Idempotent('both.second')
  second(@Payload() message, @Ctx() context) {
    return this.write(message, context);
  }

  private async write({ ref }, context) {
    const shipment = await this.shipments.save({ ref });
    await (script.shift() ?? ((rabbit) => rabbit.ack()))(rabbitOf(context));
    return shipment;
  }
}

/** With a prefetch of 1, a message that is left unacked stops the queue. */
export function consumer({ url, queue, manualAck, ...options }): AppOptions {
  return {
    entities: [Shipment],
    controllers: [ShipmentsController],
    idempotency: { account: () => 'warehouse', manualAck },
    configure: async (app) => {
      app.connectMicroservice({
        transport: Transport.RMQ,
        options: {
          urls: [url],
          queue,
          // Early Nest 10 declares the queue even under `noAssert`, so the two declarations must agree.
          queueOptions: { deadLetterExchange: '', deadLetterRoutingKey: `${queue}.dead` },
          noAck: false,
          prefetchCount: 1,
          ...options,
        },
      });
      await app.startAllMicroservices();
    },
  };
}
