import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ProductsModule } from '../products/products.module.js';
import { OrderCharge } from './order-charge.entity.js';
import { Order } from './order.entity.js';
import { OrdersController } from './orders.controller.js';
import { OrdersService } from './orders.service.js';
import { ShipHandler } from './ship.handler.js';

@Module({
  imports: [TypeOrmModule.forFeature([Order, OrderCharge]), ProductsModule],
  controllers: [OrdersController],
  providers: [OrdersService, ShipHandler],
  exports: [OrdersService],
})
export class OrdersModule {}
