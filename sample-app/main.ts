// Runs the sample app as several processes on one port, so that its locks have something to exclude.
import { type RedisServer, startRedis } from '../tools/redis-launcher.js';
import { Instances } from './instances.js';
import { whenInterrupted } from './interruption.js';
import { Settings } from './settings.js';

const interrupted = whenInterrupted();
const instances = new Instances();
let ownRedis: RedisServer | undefined;

try {
  const settings = new Settings();
  console.log(settings.redisUrl ? 'Using the Redis at REDIS_URL.' : 'Starting Redis…');
  if (!settings.redisUrl) ownRedis = await startRedis();

  console.log(`Starting ${settings.instances} ${settings.instances === 1 ? 'instance' : 'instances'} of the app…`);
  const listening = instances.start(settings.instances, { REDIS_URL: ownRedis?.url ?? settings.redisUrl });
  const port = await Promise.race([listening, instances.failed, interrupted]);
  if (port !== undefined) {
    console.log(`Open http://${settings.host}:${port} to run the sale. The API is at /docs. Ctrl-C stops it.`);
    await Promise.race([instances.failed, interrupted]);
  }
  // On a new line, because a terminal has just echoed ^C.
  console.log('\nStopping the sample app…');
} catch (error) {
  console.error(`The sample app cannot run: ${(error as Error).message}`);
  process.exitCode = 1;
} finally {
  // In this order, so that orders in flight can still finish and release their locks.
  await instances.stop();
  await ownRedis?.stop();
}
