import { ApiProperty } from '@nestjs/swagger';
import { IsInt, Matches, Max, Min } from 'class-validator';

export class CheckoutDto {
  @ApiProperty({ example: 1 })
  @IsInt()
  @Min(1)
  @Max(2 ** 31 - 1)
  orderId!: number;

  @ApiProperty({ example: 'tok_visa', description: 'A card token. `tok_declined` is declined.' })
  @Matches(/^tok_\w{1,60}$/)
  card!: string;
}
