const PARENT_CHECK_MS = 100;

/** Resolves when the app is asked to stop. */
export function whenInterrupted(): Promise<undefined> {
  return new Promise((resolve) => {
    // The listeners stay on, so that a second Ctrl-C does not cut the clean-up short.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(undefined));

    // npm passes a signal to the shell that it ran us in, and some shells then die without passing it on.
    if (process.env.npm_lifecycle_event !== 'start') return;
    const parent = process.ppid;
    setInterval(() => process.ppid !== parent && resolve(undefined), PARENT_CHECK_MS).unref();
  });
}
