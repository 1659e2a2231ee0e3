import { Injectable } from '@nestjs/common';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity()
export class Payment {
  @PrimaryGeneratedColumn() id: number;
  @Column('varchar') ref: string;
}

@Injectable()
export class Payments {
  /** What the next runs do after their write. */
  readonly script: (() => unknown)[] = [];

  constructor(private readonly dataSource: DataSource) {}

  async make(ref: string) {
    const payment = await this.dataSource.getRepository(Payment).save({ ref });
    await this.script.shift()?.();
    return payment;
  }
}
