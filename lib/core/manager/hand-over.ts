import { LockLostError, LockUnavailableError, type LockKey } from '../api/errors.js';
import { DEFAULT_OPTIONS, type ResolvedOptions } from '../api/lock-options.js';
import { closingError, type LockRuntime } from '../instance/lock-runtime.js';
import type { Grant, Lease } from '../lease/lease.js';
import { release } from '../lease/release.js';
import type { Hold } from '../queue/hold.js';
import { KeyQueue } from '../queue/key-queue.js';
import type { LeaseAnswer, TakeOverAnswer } from '../store/lock-store.js';
import { ANSWER_TIME, REQUEST_TTL, RETRY } from '../store/timing.js';
import { writeReceipt, type Transit } from './receipt.js';
import { inOrderOf, rollBack } from './several-keys.js';

/** Puts the leases in transit for `ms`. They end here whatever comes of it. */
export async function handOver(runtime: LockRuntime, key: LockKey, leases: readonly Lease[], ms: number): Promise<string> {
  const { receipt, ticket } = writeReceipt(key, leases[0]!.kind, leases[0]!.permits);
  runtime.workStarted();
  const results = await Promise.allSettled(leases.map((lease) => handOverOne(runtime, lease, ticket, ms)));
  const failure = results.find((result) => result.status === 'rejected');
  const inTransit = leases.filter((_, index) => results[index]!.status === 'fulfilled');
  if (failure) await Promise.allSettled(inTransit.map((lease) => recall(runtime, lease, ticket)));
  runtime.workEnded();
  if (failure) throw failure.reason;
  return receipt;
}

/** Frees a key in transit whose receipt nobody will get. */
async function recall(runtime: LockRuntime, { key, kind, permits }: Lease, ticket: string): Promise<void> {
  const hold = await takeOverOne(runtime, key, ticket, { ...DEFAULT_OPTIONS, kind, permits }, 0);
  await rollBack([hold], runtime.clock.now());
}

async function handOverOne(runtime: LockRuntime, lease: Lease, ticket: string, ms: number): Promise<void> {
  const { clock, connection } = runtime;
  const { key } = lease;
  const since = clock.now();
  const keep = Math.max(ms, Math.ceil(lease.keepUntil - since));
  const attempt = (): Promise<LeaseAnswer> => new Promise((done) => connection.handOver(lease, ticket, keep, done));
  const first = attempt();
  lease.detach(since);
  let answer = await first;
  while (answer.status === 'failed' && clock.now() < since + ANSWER_TIME) answer = await runtime.sleep(RETRY).then(attempt);
  if (answer.status === 'ok') return;
  release(runtime, lease, clock.now());
  if (answer.status !== 'failed') throw new LockLostError('was lost before it could be handed over', { key });
  throw new LockUnavailableError(`was not handed over: ${answer.error.message}`, { key, cause: answer.error });
}

/** Takes up every key of a lock in transit. They are taken in order, so the first decides between two who race. */
export async function takeOver(runtime: LockRuntime, transit: Transit, options: ResolvedOptions): Promise<Hold[]> {
  const keys = [...new Set([transit.key].flat())];
  const [first, ...rest] = keys.toSorted();
  const deadline = runtime.clock.now() + Math.max(options.wait, ANSWER_TIME);
  const take = (key: string): Promise<Hold> => takeOverOne(runtime, key, transit.ticket, options, deadline);
  const holds = [await take(first!)];
  const results = await Promise.allSettled(rest.map(take));
  for (const result of results) if (result.status === 'fulfilled') holds.push(result.value);
  const failure = results.find((result) => result.status === 'rejected');
  if (!failure) return inOrderOf(keys, holds);
  await rollBack(holds, runtime.clock.now());
  throw failure.reason;
}

async function takeOverOne(runtime: LockRuntime, key: string, ticket: string, options: ResolvedOptions, deadline: number): Promise<Hold> {
  const { clock } = runtime;
  const { kind, permits, label, ttl, minHold, signal } = options;
  const ms = Math.max(ttl, minHold);
  const claim = { key, id: runtime.nextId(), kind, permits, label, ttl, token: 0, keepUntil: 0, expiresAt: 0, strayUntil: 0, sentAt: 0, spares: 0, waited: false };
  runtime.workStarted();
  runtime.resuming.add(claim.id);
  try {
    for (;;) {
      signal?.throwIfAborted();
      if (runtime.draining) throw closingError(key);
      const sentAt = clock.now();
      const answer = await new Promise<Hold | Exclude<TakeOverAnswer, { status: 'granted' }>>((done) => {
        runtime.connection.takeOver(claim, ticket, ms, (reply) => {
          if (reply.status !== 'granted') return done(reply);
          // At once, so that no roll call can fall between the grant and its lease.
          const grant: Grant = Object.assign(claim, { token: reply.token, sentAt });
          done(KeyQueue.adopt(runtime, grant, options, clock.now()));
        });
      });
      if (!('status' in answer)) return answer;
      if (answer.status !== 'failed') throw new LockLostError('cannot be resumed: its receipt was used, has expired, or was lost by Redis', { key });
      if (answer.sent) claim.expiresAt = (claim.strayUntil = clock.now() + REQUEST_TTL) + ms;
      if (clock.now() >= deadline) throw new LockUnavailableError(`is unavailable: ${answer.error.message}`, { key, cause: answer.error });
      await runtime.sleep(RETRY, signal);
    }
  } catch (error) {
    if (claim.expiresAt > 0) release(runtime, claim, clock.now());
    throw error;
  } finally {
    runtime.resuming.delete(claim.id);
    runtime.workEnded();
  }
}
