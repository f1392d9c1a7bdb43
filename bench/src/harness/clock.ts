/** Milliseconds on the machine's monotonic clock, so readings from different processes can be compared. */
export function now(): number {
  const time = process.hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}
