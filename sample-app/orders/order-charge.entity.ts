import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** How one of an order's charges has ended. Support can correct that, so a row can change. */
@Entity('order_charges')
export class OrderCharge {
  /** The effect's key. */
  @PrimaryColumn({ length: 32 })
  key!: string;

  @Index()
  @Column('int')
  orderId!: number;

  @Column()
  isPaid!: boolean;
}
