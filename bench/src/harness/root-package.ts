/**
 * Loads a built file of the root package, which this package cannot import by name. `Module` is the type of its
 * source, so a type check needs no declaration files.
 */
export const importBuilt = <Module>(path: string): Promise<Module> =>
  import(new URL(`../../../../${path}`, import.meta.url).href);
