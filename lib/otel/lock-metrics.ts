import type { Histogram, Meter } from '@opentelemetry/api';
import type { LockEvent } from '../core/api/lock-events.js';

// The SDK's default buckets suit milliseconds: in seconds, nearly every lock would fall into the first.
const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

/** The outcome is the only label. Keys are unbounded, and each would become a time series. */
export function recordMetrics(meter: Meter): (event: LockEvent) => void {
  const seconds = (name: string, description: string): Histogram =>
    meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } });
  const waits = seconds('lock.wait.duration', 'Time spent waiting for a lock');
  const holds = seconds('lock.hold.duration', 'Time for which a lock was held');
  const held = meter.createUpDownCounter('lock.held', { description: 'Locks held now', unit: '{lock}' });
  const failedRenewals = meter.createCounter('lock.renewal.failures', {
    description: 'Renewals that got no usable answer',
    unit: '{renewal}',
  });

  return (event) => {
    if (event.type === 'renewal-failed') return failedRenewals.add(1);
    const labels = { 'lock.outcome': event.type };
    if ('waited' in event) {
      waits.record(event.waited / 1000, labels);
      if (event.type === 'acquired') held.add(1);
    } else {
      holds.record(event.held / 1000, labels);
      held.add(-1);
    }
  };
}
