import { type MeterProvider, metrics, trace, type TracerProvider } from '@opentelemetry/api';
import type { Observable, Subscription } from 'rxjs';
import type { LockEvent } from '../core/api/lock-events.js';
import { recordMetrics } from './lock-metrics.js';
import { recordSpans } from './lock-spans.js';

/** Each defaults to the provider that is registered globally. */
export interface TelemetryProviders {
  readonly tracerProvider?: TracerProvider;
  readonly meterProvider?: MeterProvider;
}

const SCOPE = 'nestjs-redis-lock';

/**
 * Reports every lock of an app as spans and metrics: `instrumentLocks(app.get(LockService))`.
 * Call it after the OpenTelemetry SDK has started and before the app does. Unsubscribe to stop.
 */
export function instrumentLocks(
  { events$ }: { readonly events$: Observable<LockEvent> },
  { tracerProvider = trace.getTracerProvider(), meterProvider = metrics.getMeterProvider() }: TelemetryProviders = {},
): Subscription {
  const subscription = events$.subscribe(recordSpans(tracerProvider.getTracer(SCOPE)));
  subscription.add(events$.subscribe(recordMetrics(meterProvider.getMeter(SCOPE))));
  return subscription;
}
