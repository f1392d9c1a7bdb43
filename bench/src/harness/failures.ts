/** A run that did not end. */
export class Hang extends Error {
  override readonly name = 'Hang';
}

/** A run in which the lock let in more holders than it may. */
export class BrokenExclusion extends Error {
  override readonly name = 'BrokenExclusion';
}

/** Goes by name, since an error from a worker has lost its class. */
export function describeFailure(error: unknown): string {
  const { name, message } = error as Error;
  if (name === 'Hang') return `hung: ${message}`;
  return name === 'BrokenExclusion' ? `not exclusive: ${message}` : `failed: ${message}`;
}

export async function withinLimit<T>(limit: number, run: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const hang = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Hang(`no end within ${Math.round(limit / 1000)} s`)), limit);
  });
  try {
    return await Promise.race([run, hang]);
  } finally {
    clearTimeout(timer);
  }
}
