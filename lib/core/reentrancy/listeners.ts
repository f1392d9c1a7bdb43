/** Functions to run, in the order in which they were added. */
export class Listeners extends Set<() => void> {
  /** Runs those that are there now, even if an earlier one deletes them. */
  run(): void {
    for (const listener of Array.from(this)) listener();
  }
}
