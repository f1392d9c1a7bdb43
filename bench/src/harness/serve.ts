import { profiler } from './profiler.js';

export type Methods = Record<string, (...args: never[]) => unknown>;
export type Served<Api extends Methods> = Api & typeof profiler;

export interface Call {
  readonly id: number;
  readonly method: string;
  readonly args: unknown[];
}

export interface Reply {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: { readonly name: string; readonly message: string };
}

/** The worker's end of a `Remote`. The process ends with its parent. */
export function serve(api: Methods): void {
  const methods: Methods = { ...api, ...profiler };
  const reply = (message: Reply): unknown => process.send?.(message);
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ id, method, args }: Call) => {
    try {
      reply({ id, result: await methods[method]?.(...(args as never[])) });
    } catch (error) {
      const { name, message } = error as Error;
      reply({ id, error: { name, message } });
    }
  });
}
