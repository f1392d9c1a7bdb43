import { HttpStatus, Injectable } from '@nestjs/common';
import { LockLostError, LockService } from 'nestjs-redis-lock';
import { Refusal } from '../http/refusal.js';
import type { Seat } from './seats.dto.js';
import { seatKey, SeatsRepository } from './seats.repository.js';

const RESERVE_FIRST = 'Reserve the seat first, with POST /seats/{seat}/reservation.';

const seatSold = (): Refusal => new Refusal(HttpStatus.GONE, 'SEAT_SOLD', 'The seat is sold.');

function refuseLapsed(error: unknown): never {
  if (!(error instanceof LockLostError)) throw error;
  throw new Refusal(HttpStatus.GONE, 'RESERVATION_OVER', `The reservation has lapsed, or was used. ${RESERVE_FIRST}`);
}

/** A reservation is the seat's lock in transit between two requests. It lapses by itself, with no job to clear it. */
@Injectable()
export class SeatsService {
  constructor(
    private readonly seats: SeatsRepository,
    private readonly locks: LockService,
  ) {}

  async reserve(seat: string, userId: string, seconds: number): Promise<void> {
    // A refusal below releases the lock. After handOver, leaving this scope releases nothing.
    await using lock = await this.locks.tryAcquire(seatKey(seat));
    if (!lock) throw new Refusal(HttpStatus.CONFLICT, 'SEAT_RESERVED', 'The seat is reserved. It may come free again.');
    if ((await this.seats.read(seat, lock.token))?.paid) throw seatSold();

    const receipt = await lock.handOver(`${seconds}s`);
    // The token stops this write if it comes so late that the seat has a new holder.
    await this.seats.write(seat, { userId, receipt, paid: false }, lock.token);
  }

  async pay(seat: string, userId: string): Promise<void> {
    const booking = await this.seats.read(seat);
    if (booking?.paid) throw seatSold();
    if (booking?.userId !== userId) {
      throw new Refusal(HttpStatus.NOT_FOUND, 'NO_SUCH_RESERVATION', `This buyer has no reservation. ${RESERVE_FIRST}`);
    }

    // A receipt works once, so of two payments that race, one stops here.
    await using lock = await this.locks.resume(booking.receipt).catch(refuseLapsed);
    await this.seats.write(seat, { ...booking, paid: true }, lock.token);
  }

  async find(seat: string): Promise<Seat> {
    // The lock is read first, or a payment between the two reads would show a sold seat as free.
    const { holders } = await this.locks.inspect(seatKey(seat));
    if ((await this.seats.read(seat))?.paid) return { state: 'sold' };
    return { state: holders.length > 0 ? 'reserved' : 'free' };
  }
}
