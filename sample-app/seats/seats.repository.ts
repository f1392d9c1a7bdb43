import { Injectable } from '@nestjs/common';
import { Database } from '../data/database.js';

/** Names both the record and its lock. */
export const seatKey = (seat: string): string => `seat:${seat}`;

/** The last reservation of a seat, which may have lapsed: only its lock knows. */
export interface Booking {
  readonly userId: string;
  /** Whoever has it can take the lock, so it never leaves the server. */
  readonly receipt: string;
  readonly paid: boolean;
}

const READ = `
  local seat, token = KEYS[1], ARGV[1]
  if token then fence(seat, token) end
  return redis.call('HGET', seat, 'booking')
`;

const WRITE = `
  local seat, token, booking = KEYS[1], ARGV[1], ARGV[2]
  fence(seat, token)
  redis.call('HSET', seat, 'booking', booking)
`;

@Injectable()
export class SeatsRepository {
  constructor(private readonly database: Database) {}

  /** A holder of the seat's lock gives its token, which shuts out the holders before it. */
  async read(seat: string, token?: number): Promise<Booking | undefined> {
    const json = await this.database.run<string | null>(READ, [seatKey(seat)], token === undefined ? [] : [token]);
    return json === null ? undefined : (JSON.parse(json) as Booking);
  }

  async write(seat: string, booking: Booking, token: number): Promise<void> {
    await this.database.run(WRITE, [seatKey(seat)], [token, JSON.stringify(booking)]);
  }
}
