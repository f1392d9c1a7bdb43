/** Milliseconds on the machine's monotonic clock, so that times from different processes can be compared. */
export function machineTime(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}
