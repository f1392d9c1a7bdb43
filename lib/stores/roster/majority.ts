export function majorityOf(size: number): number {
  return Math.floor(size / 2) + 1;
}

/** The latest time that a majority of `size` voters has reached, given the times of those in favour. */
export function majorityTime(times: readonly number[], size: number): number {
  return times.toSorted((a, b) => b - a)[majorityOf(size) - 1] ?? -Infinity;
}
