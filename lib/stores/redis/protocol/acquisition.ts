import { now } from '../../../core/runtime/clock.js';
import type { AcquireAnswer, AcquireRequest, Busy } from '../../../core/store/lock-store.js';
import { CLOCK_STEP, PLACE_TTL } from '../../../core/store/timing.js';
import type { Server } from '../recovery/gate.js';
import { Place, Verb } from './codes.js';
import { Operation, type Answer } from './operation.js';

/** The holder that a waiter last saw. */
interface Sighting {
  readonly epoch: string;
  readonly holder: string;
  readonly leaseEndsAt: number;
  /** Until then the waiter's place can only be missing because the key was deleted or evicted. */
  readonly placedUntil: number;
  vanished: boolean;
}

const sightings = new WeakMap<AcquireRequest, Sighting>();

/** An acquire on one primary. A waiter whose key vanishes sits out the lease that it saw, since that holder has not been told. */
export class Acquisition extends Operation {
  private readonly askedAt: number;
  private readonly sighting: Sighting | undefined;

  constructor(
    key: string,
    private readonly request: AcquireRequest,
    private readonly server: Server,
    done: (answer: AcquireAnswer) => void,
  ) {
    super(Verb.acquire, key, request, request.leaseMs, done);
    this.askedAt = request.sentAt;
    this.spares = request.wantsSpares;
    const seen = request.waited ? sightings.get(request) : undefined;
    if (seen?.epoch === server.member.state.epoch && this.askedAt < seen.leaseEndsAt) this.sighting = seen;
    if (this.sighting) this.flag = this.sighting.vanished ? Place.only : Place.expected;
    else this.flag = request.queue ? Place.wanted : Place.none;
  }

  override finish(answer: Answer): void {
    const { sighting, request } = this;
    if (answer.status === 'vanished') {
      if (sighting!.epoch === this.server.member.state.epoch && now() < sighting!.placedUntil) {
        sighting!.vanished = true;
        return super.finish(stillHeld(sighting!));
      }
      this.flag = Place.wanted;
      return this.server.submit(this);
    }
    if (answer.status === 'busy' && answer.holder === '' && sighting?.vanished) return super.finish(stillHeld(sighting));
    if (answer.status === 'busy' && request.queue && !answer.foreign) this.see(answer);
    else if (sighting && answer.status !== 'failed') sightings.delete(request);
    super.finish(answer);
  }

  private see({ holder, expiresIn }: Busy): void {
    const { epoch } = this.server.member.state;
    const placedUntil = this.askedAt + PLACE_TTL - CLOCK_STEP;
    sightings.set(this.request, { epoch, holder, leaseEndsAt: now() + expiresIn, placedUntil, vanished: false });
  }
}

function stillHeld({ holder, leaseEndsAt }: Sighting): Busy {
  return { status: 'busy', holder, expiresIn: Math.max(Math.ceil(leaseEndsAt - now()), 0) };
}
