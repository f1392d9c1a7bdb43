export interface Abortable {
  abort(reason: unknown): void;
}

/** One listener for each signal: an EventTarget takes quadratic time to register many, and warns past ten. */
const watches = new WeakMap<AbortSignal, Set<Abortable>>();

function onAbort(this: AbortSignal): void {
  for (const target of watches.get(this) ?? []) target.abort(this.reason);
}

export function watchAbort(signal: AbortSignal, target: Abortable): void {
  const targets = watches.get(signal);
  if (targets) return void targets.add(target);
  watches.set(signal, new Set([target]));
  signal.addEventListener('abort', onAbort);
}

export function unwatchAbort(signal: AbortSignal, target: Abortable): void {
  const targets = watches.get(signal);
  if (!targets?.delete(target) || targets.size > 0) return;
  watches.delete(signal);
  signal.removeEventListener('abort', onAbort);
}
