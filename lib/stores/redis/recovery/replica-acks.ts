import type { Redis } from 'ioredis';
import { now } from '../../../core/runtime/clock.js';
import { ACK_TIMEOUT, READMISSION } from '../../../core/store/timing.js';
import type { Link } from '../connection/link.js';

/**
 * Makes grants wait for the replicas, on a server that hides its identity. A failover behind a proxy may then go
 * unnoticed, and a lock survives it only if the replica has it.
 */
export class ReplicaAcks {
  /** How many replicas keep up. */
  live = 0;
  private slowAt = -Infinity;
  private waiting: Promise<void> | undefined;
  private queued: Promise<void> | undefined;

  constructor(private readonly link: Link) {}

  /** Counts only those that really acknowledge, since INFO may list a placeholder. */
  async count(socket: Redis): Promise<void> {
    const acks = await socket.wait(0, 1);
    if (now() > this.slowAt + READMISSION) this.live = Math.max(this.live, acks);
  }

  /**
   * Call straight after writing a batch. One WAIT runs at a time, shared by the batches behind it: each would block
   * the connection for its own timeout. A replica that is too slow is left out for a while. Never rejects.
   */
  confirm(): Promise<void> {
    const wait = (): Promise<void> => {
      this.queued = undefined;
      const wanted = this.live;
      const waiting = this.link
        .request((socket) => socket.wait(wanted, ACK_TIMEOUT))
        .catch(() => wanted)
        .then((acks) => {
          if (this.waiting === waiting) this.waiting = undefined;
          if (acks >= wanted) return;
          this.live = acks;
          this.slowAt = now();
        });
      return (this.waiting = waiting);
    };
    return this.queued ?? (this.waiting ? (this.queued = this.waiting.then(wait)) : wait());
  }
}
