/** How many deletions, beyond several for each entry, pay for one copy of the entries. */
const DELETIONS_PER_COPY = 1000;

/**
 * A map whose entries come and go quickly. V8 links each outgrown table of a Map to the next, so once one has grown
 * old, every later table survives minor collections, with all that it held. A fresh Map now and then ends that chain.
 */
export class ChurnMap<K, V> {
  private entries = new Map<K, V>();
  private deletions = 0;

  get(key: K): V | undefined {
    return this.entries.get(key);
  }

  set(key: K, value: V): void {
    this.entries.set(key, value);
  }

  delete(key: K): void {
    this.entries.delete(key);
    if (++this.deletions < DELETIONS_PER_COPY + 8 * this.entries.size) return;
    this.entries = new Map(this.entries);
    this.deletions = 0;
  }

  /** A copy, which is safe to walk while entries change. */
  values(): V[] {
    return [...this.entries.values()];
  }
}
