function wholeNumber(name: string, fallback: number, min: number, max: number): number {
  const text = process.env[name]?.trim() || String(fallback);
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new Error(`${name} must be a whole number from ${min} to ${max}, not ${JSON.stringify(text)}.`);
}

/** Everything that the app takes from its environment. An empty variable counts as unset. */
export class Settings {
  readonly host: string = '127.0.0.1';
  /** 0 takes any free port. */
  readonly port: number = wholeNumber('PORT', 3000, 0, 65_535);
  /** How many processes share the port. */
  readonly instances: number = wholeNumber('INSTANCES', 3, 1, 64);
  /** Where this is empty, main.ts starts a Redis and sets it for the instances. */
  readonly redisUrl: string = process.env.REDIS_URL?.trim() ?? '';
  /** How long a lock outlives a crashed holder. */
  readonly lockTtl: string = process.env.LOCK_TTL || '10s';
  /** How long a request waits for a lock before it is told busy. */
  readonly lockWait: string = process.env.LOCK_WAIT || '10s';
}
