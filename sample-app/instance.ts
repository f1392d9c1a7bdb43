// One process of the app: what a single-process Nest app has in its main.ts.
import { fileURLToPath } from 'node:url';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import type { NextFunction, Request, Response } from 'express';
import { AppModule } from './app.module.js';
import { serveApiPage } from './http/api-page.js';
import { Settings } from './settings.js';

/** Seen from build/sample-app, where this file runs. */
const PAGE_FOLDER = fileURLToPath(new URL('../../sample-app/public', import.meta.url));

async function bootstrap(): Promise<void> {
  // Logs wait until it listens. A failure before that is thrown, and main.ts prints it once for all the instances.
  const app = await NestFactory.create<NestExpressApplication>(AppModule, {
    logger: ['fatal', 'error', 'warn'],
    bufferLogs: true,
    autoFlushLogs: false,
    abortOnError: false,
  });
  app.enableShutdownHooks(['SIGINT', 'SIGTERM', 'SIGHUP']);

  app.use((_request: Request, response: Response, next: NextFunction) => {
    response.setHeader('X-Instance', process.pid);
    next();
  });
  app.useStaticAssets(PAGE_FOLDER, {
    setHeaders: (response: Response) => response.setHeader('Content-Security-Policy', "default-src 'self'"),
  });
  serveApiPage(app);

  const { port, host } = app.get(Settings);
  await app.listen(port, host);
  app.flushLogs();
}

bootstrap().catch(({ code, message }: NodeJS.ErrnoException) => {
  process.send!(code === 'EADDRINUSE' ? `The port is in use (${message}). Set PORT to another.` : message);
});
