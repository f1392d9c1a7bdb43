import { Body, Controller, Get, Param, Post } from '@nestjs/common';
import { ApiRoute } from '../http/api-route.decorator.js';
import { PaymentDto, ReservationDto, Seat, SeatParams } from './seats.dto.js';
import { SeatsService } from './seats.service.js';

@Controller('seats/:seat')
export class SeatsController {
  constructor(private readonly seats: SeatsService) {}

  @Post('reservation')
  @ApiRoute({
    summary: 'Reserve a seat, and hand its lock over',
    description:
      "Takes the seat's lock and calls `handOver`, so the seat stays taken for `seconds` even if this instance dies. " +
      'Pay in that time, or the reservation lapses. Each seat is sold once, so change `seat` to buy another.',
    responses: { 201: Seat, 409: 'SEAT_RESERVED, STALE_LOCK', 410: 'SEAT_SOLD' },
  })
  async reserve(@Param() { seat }: SeatParams, @Body() { userId, seconds }: ReservationDto): Promise<Seat> {
    await this.seats.reserve(seat, userId, seconds);
    return { state: 'reserved' };
  }

  @Post('payment')
  @ApiRoute({
    summary: 'Pay for a reserved seat, on any instance',
    description:
      "Calls `resume` with the reservation's receipt, and sells the seat under that lock. The `X-Instance` header " +
      'names the process that answered. Reserve the seat first, with `POST /seats/{seat}/reservation`.',
    responses: { 201: Seat, 404: 'NO_SUCH_RESERVATION', 409: 'STALE_LOCK', 410: 'RESERVATION_OVER, SEAT_SOLD' },
  })
  async pay(@Param() { seat }: SeatParams, @Body() { userId }: PaymentDto): Promise<Seat> {
    await this.seats.pay(seat, userId);
    return { state: 'sold' };
  }

  @Get()
  @ApiRoute({
    summary: 'See whether a seat is free, reserved or sold',
    description: 'A seat is reserved for as long as `inspect` finds its lock taken.',
    responses: { 200: Seat },
  })
  find(@Param() { seat }: SeatParams): Promise<Seat> {
    return this.seats.find(seat);
  }
}
