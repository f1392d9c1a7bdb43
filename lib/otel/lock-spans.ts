import { SpanStatusCode, type Tracer } from '@opentelemetry/api';
import type { LockEvent } from '../core/api/lock-events.js';

/**
 * A `lock.wait` and a `lock.hold` span for each lock, written when they end. Events arrive in the caller's async
 * context, so the active span is the right parent.
 */
export function recordSpans(tracer: Tracer): (event: LockEvent) => void {
  return (event) => {
    if (event.type === 'renewal-failed') return;
    const [name, duration] = 'waited' in event ? ['lock.wait', event.waited] : ['lock.hold', event.held];
    const { key } = event;
    const now = Date.now();
    const span = tracer.startSpan(name, {
      startTime: now - duration,
      attributes: { 'lock.key': typeof key === 'string' ? key : [...key], 'lock.outcome': event.type },
    });
    if ('token' in event) span.setAttribute('lock.token', event.token);
    // Busy is not a failure: it is how a job that runs once a tick skips.
    if ('error' in event) {
      span.recordException(event.error, now);
      span.setStatus({ code: SpanStatusCode.ERROR, message: event.error.message });
    }
    span.end(now);
  };
}
