/** Functions to run, in the order in which they were added. Most re-entries have one, and a Set is a tenth of their cost. */
export class Listeners {
  private first: (() => void) | undefined;
  private others: Set<() => void> | undefined;

  add(listener: () => void): void {
    if (this.first || this.others) (this.others ??= new Set()).add(listener);
    else this.first = listener;
  }

  delete(listener: () => void): void {
    if (listener === this.first) this.first = undefined;
    else this.others?.delete(listener);
  }

  /** Runs those that are there now, even if an earlier one deletes them. */
  run(): void {
    const others = this.others && [...this.others];
    this.first?.();
    if (others) for (const listener of others) listener();
  }
}
