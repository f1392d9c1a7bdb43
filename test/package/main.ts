// Installs the package as its users will. `npm run test:package -- nest-10 tarball` runs one part.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRedis } from '../../tools/redis-launcher.js';
import { ConsumerProject } from './consumer-project.js';
import { CONSUMERS } from './consumers.js';
import { run } from './run.js';
import { makeRepository, packTarball } from './sources.js';

const SOURCES = ['tarball', 'git'] as const;

const filters = process.argv.slice(2);
const parts = SOURCES.flatMap((source) => CONSUMERS.map((consumer) => ({ source, consumer }))).filter(
  ({ source, consumer }) => filters.every((filter) => filter === source || filter === consumer.name),
);
if (parts.length === 0) {
  throw new Error(
    `Nothing matches. Name one of ${SOURCES.join(', ')}, one of ${CONSUMERS.map(({ name }) => name).join(', ')}, or both`,
  );
}

async function step<T>(title: string, action: () => Promise<T>): Promise<T> {
  process.stdout.write(`${title} ... `);
  const result = await action();
  console.log('ok');
  return result;
}

const folder = await mkdtemp(join(tmpdir(), 'nestjs-redis-lock-package-'));
const redis = await startRedis();
try {
  const tarball = await step('the tarball holds only what users need', () => packTarball(folder));
  await step('publint', () => run('node_modules/.bin/publint', ['run', tarball, '--strict'], { cwd: '.' }));
  await step('attw', () => run('node_modules/.bin/attw', [tarball], { cwd: '.' }));
  const sources = { tarball, git: await makeRepository(join(folder, 'repository')) };

  for (const { source, consumer } of parts) {
    const title = `${consumer.name} (${consumer.type}) from ${source}`;
    const project = new ConsumerProject(consumer, join(folder, `${consumer.name}-${source}`));
    await step(`${title}: installs`, () => project.install(sources[source]));
    await step(`${title}: type-checks`, () => project.compile());
    await step(`${title}: takes locks and exits by itself`, () => project.lockAndExit(redis.url));
    await step(`${title}: loads one copy when required and imported`, () => project.loadOneCopy());
    await step(`${title}: passes a jest test with the in-memory store`, () => project.passJest());
    await step(`${title}: type-checks and loads the otel entry`, () => project.addTelemetry());
    if (source === 'git') continue;
    await step(`${title}: maps errors on every transport, and fails no job when it closes`, () =>
      project.useTransports(redis.url),
    );
  }
} finally {
  await redis.stop();
  await rm(folder, { recursive: true, force: true });
}
