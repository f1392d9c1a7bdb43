import { IsCount, IsName } from '../http/fields.js';

export class AccountParams {
  @IsName('savings')
  readonly name!: string;
}

export class BalanceDto {
  @IsCount(1_000, 0)
  readonly balance!: number;
}

export class TransferDto {
  @IsName('savings')
  readonly from!: string;

  @IsName('spending')
  readonly to!: string;

  @IsCount(10, 1)
  readonly amount!: number;
}
