import {
  Body,
  ConflictException,
  Controller,
  Injectable,
  Module,
  Post,
  UploadedFile,
  UseInterceptors,
  Version,
} from '@nestjs/common';
import { FileInterceptor } from '@nestjs/platform-express';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { Column, Entity, PrimaryGeneratedColumn, Repository } from 'typeorm';

@Entity('orders')
export class Order {
  @PrimaryGeneratedColumn() id: number;
  @Column() sku: string;
}

@Injectable()
export class OrdersService {
  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  async place(sku: string) {
    const order = await this.orders.save({ sku });
    if (sku === 'gone') throw new ConflictException('Sold out');
    return order;
  }
}

@Controller('orders')
class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  place(@Body('sku') sku: string) {
    return this.orders.place(sku);
  }

  @Post()
  @Version('2')
  async placeWrapped(@Body('sku') sku: string) {
    return { order: await this.orders.place(sku) };
  }

  @Post('imports')
  @UseInterceptors(FileInterceptor('file'))
  import(@UploadedFile() file) {
    return this.orders.place(file.buffer.toString());
  }
}

@Module({
  imports: [TypeOrmModule.forFeature([Order])],
  controllers: [OrdersController],
  providers: [OrdersService],
})
export class OrdersModule {}
