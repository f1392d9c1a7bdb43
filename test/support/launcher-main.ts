import { startRedis } from '../../tools/redis-launcher.js';
import { serve } from './child.js';

const commands = {
  /** Starts a server, never stops it, and returns its URL. */
  launch: async (): Promise<string> => (await startRedis()).url,
  setEnv: (name: string, value: string): void => void (process.env[name] = value),
};

export type LauncherCommands = typeof commands;

serve(commands);
