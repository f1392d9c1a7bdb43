/** A promise that a test resolves by hand, to keep work inside a lock for as long as it needs. */
export function gate(): { opened: Promise<void>; open(): void } {
  const { promise, resolve } = Promise.withResolvers<void>();
  return { opened: promise, open: resolve };
}
