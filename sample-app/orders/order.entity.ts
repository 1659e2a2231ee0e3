import { ApiProperty } from '@nestjs/swagger';
import { Column, Entity, Index, PrimaryGeneratedColumn } from 'typeorm';

@Entity('orders')
export class Order {
  @ApiProperty()
  @PrimaryGeneratedColumn()
  id!: number;

  @ApiProperty()
  @Index()
  @Column({ length: 64 })
  accountId!: string;

  @ApiProperty()
  @Column({ length: 64 })
  sku!: string;

  @ApiProperty()
  @Column('int')
  quantity!: number;

  @ApiProperty({ description: 'In cents.' })
  @Column('int')
  total!: number;

  @ApiProperty({ enum: ['new', 'paid', 'declined'] })
  @Column('varchar', { length: 16, default: 'new' })
  status!: 'new' | 'paid' | 'declined';

  @ApiProperty({
    type: String,
    nullable: true,
    description: "The carrier's id, once it is shipped.",
  })
  @Column('varchar', { length: 64, nullable: true })
  shipment!: string | null;

  @ApiProperty({ description: 'Whether the carrier has been asked to ship it.' })
  @Column({ default: false })
  isShipping!: boolean;
}
