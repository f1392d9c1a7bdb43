import { ApiProperty } from '@nestjs/swagger';
import { IsCount, IsName } from '../http/fields.js';

export class SaleParams {
  @IsName('sneakers')
  readonly sku!: string;
}

export class StartSaleDto {
  @IsCount(100, 0)
  readonly stock!: number;
}

export class PlaceOrderDto {
  @IsName('buyer-1')
  readonly userId!: string;
}

export class Sale {
  @ApiProperty({ description: 'The items that are left' })
  readonly stock!: number;

  @ApiProperty({ description: 'The orders on record. More than the sale began with means that it oversold' })
  readonly sold!: number;
}

export class Order {
  @ApiProperty()
  readonly orderId!: string;

  @ApiProperty()
  readonly sku!: string;

  @ApiProperty()
  readonly userId!: string;
}
