import { ApiProperty } from '@nestjs/swagger';
import { IsCount, IsName } from '../http/fields.js';

const STATES = ['free', 'reserved', 'sold'] as const;

export class SeatParams {
  @IsName('A1')
  readonly seat!: string;
}

export class PaymentDto {
  @IsName('buyer-1')
  readonly userId!: string;
}

export class ReservationDto extends PaymentDto {
  /** How long the buyer has to pay. */
  @IsCount(60, 1, 900)
  readonly seconds!: number;
}

export class Seat {
  @ApiProperty({ enum: STATES })
  readonly state!: (typeof STATES)[number];
}
