import 'reflect-metadata';
import type { INestApplicationContext, LoggerService } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { LockService, RedisLockModule } from 'nestjs-redis-lock';
import { waitFor } from './wait-for.js';

export type ModuleOptions = Parameters<typeof RedisLockModule.forRoot>[0];

export interface TestApp {
  locks: LockService;
  /** `level: message ...` for each line logged since this app began to boot. Nest has one logger for all apps. */
  logs: string[];
  context: INestApplicationContext;
  close(): Promise<void>;
}

const listening = new Set<string[]>();

function recordAs(level: string): (...parts: unknown[]) => void {
  return (...parts) => {
    const line = `${level}: ${parts.filter((part) => part !== undefined).map(String).join(' ')}`;
    for (const logs of listening) logs.push(line);
  };
}

const logger: LoggerService = { log: recordAs('log'), warn: recordAs('warn'), error: recordAs('error') };

/** On a busy machine, boot can stop waiting before a new server's first roll call has ended. Tests begin after it. */
async function awaitFounding(locks: LockService, logs: string[]): Promise<void> {
  const founding = /No other instance is known to be awaited|is being checked/;
  if (!logs.some((line) => line.includes('Starting while') && founding.test(line))) return;
  await waitFor(() => locks.checkHealth().then(() => true, ({ message }: Error) => !founding.test(message)), 30_000);
}

/** Boots the module in a Nest application context. Pass `logs` to read the lines of a boot that fails. */
export async function startApp(options: ModuleOptions, logs: string[] = []): Promise<TestApp> {
  listening.add(logs);
  const forget = (): void => void listening.delete(logs);
  try {
    const module = RedisLockModule.forRoot(options);
    const context = await NestFactory.createApplicationContext(module, { logger, abortOnError: false });
    let closed: Promise<void> | undefined;
    const close = (): Promise<void> => (closed ??= context.close().finally(forget));
    const locks = context.get(LockService);
    await awaitFounding(locks, logs);
    return { locks, logs, context, close };
  } catch (error) {
    forget();
    throw error;
  }
}
