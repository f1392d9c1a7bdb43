/** One server's keys, with their history, so that a replica or a disk can be behind. Values are never changed in place. */
export class Data {
  private readonly values = new Map<string, object>();
  private readonly writes: [at: number, key: string, value: object | undefined][] = [];

  constructor(private readonly clock: { readonly time: number }) {}

  get<T>(key: string): T | undefined {
    return this.values.get(key) as T | undefined;
  }

  /** Without a value, deletes the key. */
  set(key: string, value?: object, at = this.clock.time): void {
    if (value) this.values.set(key, value);
    else if (!this.values.delete(key)) return;
    this.writes.push([at, key, value]);
  }

  keys(): string[] {
    return [...this.values.keys()];
  }

  flush(): void {
    for (const key of this.keys()) this.set(key);
  }

  /** A copy that lacks every write after `time`. */
  asOf(time: number): Data {
    const copy = new Data(this.clock);
    for (const [at, key, value] of this.writes) if (at <= time) copy.set(key, value, at);
    return copy;
  }
}
