// A shop, once with generated ids for its orders and once with uuids.
import {
  Column,
  DeleteDateColumn,
  Entity,
  JoinTable,
  ManyToMany,
  ManyToOne,
  OneToMany,
  PrimaryColumn,
  PrimaryGeneratedColumn,
} from 'typeorm';

export function shopWith(ids: 'increment' | 'uuid') {
  @Entity('product')
  class Product {
    @PrimaryColumn('int') id: number;
    @Column('int', { default: 100 }) stock: number;
  }

  @Entity('tag')
  class Tag {
    @PrimaryColumn('int') id: number;
  }

  @Entity('purchase')
  class Order {
    @PrimaryGeneratedColumn(ids as 'uuid') id: string;
    @Column('varchar', { length: 20, nullable: true, unique: true }) code: string;
    @ManyToOne(() => Order) replaces: object;
    @OneToMany(() => Item, 'order', { cascade: true }) items: object[];
    @ManyToMany(() => Tag) @JoinTable() tags: object[];
    @DeleteDateColumn() deletedAt: Date;
  }

  @Entity('item')
  class Item {
    @PrimaryGeneratedColumn() id: number;
    @ManyToOne(() => Order, 'items') order: object;
    @ManyToOne(() => Product) product: object;
    @DeleteDateColumn() deletedAt: Date;
  }

  /** Nothing keeps one from naming an order that does not exist yet. */
  @Entity('payment')
  class Payment {
    @PrimaryGeneratedColumn() id: number;
    @ManyToOne(() => Order, { createForeignKeyConstraints: false }) order: object;
  }

  return { Product, Tag, Order, Item, Payment };
}
