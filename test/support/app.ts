import 'reflect-metadata';
import type { INestApplicationContext, LoggerService } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { LockService, RedisLockModule } from 'nestjs-redis-lock';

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

/** Boots the module in a Nest application context. Pass `logs` to read the lines of a boot that fails. */
export async function startApp(options: ModuleOptions, logs: string[] = []): Promise<TestApp> {
  listening.add(logs);
  const forget = (): void => void listening.delete(logs);
  try {
    const module = RedisLockModule.forRoot(options);
    const context = await NestFactory.createApplicationContext(module, { logger, abortOnError: false });
    let closed: Promise<void> | undefined;
    const close = (): Promise<void> => (closed ??= context.close().finally(forget));
    return { locks: context.get(LockService), logs, context, close };
  } catch (error) {
    forget();
    throw error;
  }
}
