import { IsBoolean } from 'class-validator';
import { IsCount, IsName } from '../http/fields.js';

export class CrowdDto {
  @IsName('sneakers')
  readonly sku!: string;

  @IsCount(1_000, 1, 20_000)
  readonly buyers!: number;

  /** Each buyer is this name and a number. */
  @IsName('Buyer')
  readonly buyerName!: string;

  @IsBoolean()
  readonly locked!: boolean;
}
