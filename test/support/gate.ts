/** A promise that a test resolves by hand, to keep work inside a lock for as long as it needs. */
export function gate(): { opened: Promise<void>; open(): void } {
  let open!: () => void;
  return { opened: new Promise((resolve) => (open = resolve)), open };
}
