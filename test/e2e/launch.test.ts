import { execFileSync } from 'node:child_process';
import { afterAll, afterEach, beforeAll, expect, it } from '@jest/globals';
import { reservePort } from '../../tools/port-reservation.js';
import { describeNative } from '../support/describe-native.js';
import { startServer, type TestServer } from '../support/server.js';
import { waitFor } from '../support/wait-for.js';
import { outcomeOf, SampleApp } from './sample-app.js';

// With no scripts, npm skips the build, which would empty build/ under the other tests.
const NPM_START: [string, ...string[]] = ['npm', 'start', '--ignore-scripts', '--no-update-notifier'];

function livingProcesses() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' });
  return [...rows.matchAll(/^ *(\d+) +(\d+) +[^Z\s]\S* +(.*)$/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

const descendantsOf = (ancestor, all = livingProcesses()) =>
  all.filter(({ parent }) => parent === ancestor).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
const matching = (processes, pattern) => processes.filter(({ command }) => pattern.test(command));
const allEnded = (processes) =>
  waitFor(() => !livingProcesses().some(({ pid }) => processes.some((earlier) => earlier.pid === pid)));

describeNative('starting and stopping the sample app', () => {
  let redis: TestServer;
  let app: SampleApp;

  beforeAll(async () => void (redis = await startServer(['--requirepass', 'right-secret'])));
  afterEach(() => app.stop());
  afterAll(() => redis.stop());

  const redisUrl = (password = 'right-secret') => `redis://:${password}@${redis.address}`;

  it('prints its progress, and leaves no process and no error after Ctrl-C on npm start in mid-sale', async () => {
    await (app = new SampleApp({ INSTANCES: '2' }, NPM_START)).ready();
    const family = descendantsOf(app.process.pid);
    expect(matching(family, /instance\.js$/)).toHaveLength(2);
    expect(matching(family, /^\S*(redis|valkey)-server /)).toHaveLength(1);
    await app.startSale('sale', 20_000);
    const crowd = await fetch(`${app.url}/crowd`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ sku: 'sale', buyers: 20_000, buyerName: 'buyer', locked: true }),
    });
    await waitFor(async () => (await app.sale('sale')).sold > 0);

    app.signalAll('SIGINT');
    await Promise.all([allEnded(family), crowd.text(), app.exited]);
    expect(app.output.split('\n').filter((line) => /^[^>]/.test(line))).toEqual([
      'Starting Redis…',
      'Starting 2 instances of the app…',
      `Open ${app.url} to run the sale. The API is at /docs. Ctrl-C stops it.`,
      'Stopping the sample app…',
    ]);
  });

  it('keeps its data and its locks in the Redis at REDIS_URL, starts no other, and leaves it running', async () => {
    await (app = new SampleApp({ INSTANCES: '1', REDIS_URL: ` ${redisUrl()}/3 `, LOCK_WAIT: '1s' })).ready();
    expect(matching(descendantsOf(app.process.pid), /(redis|valkey)-server/)).toEqual([]);
    await redis.admin.select(3);
    await app.startSale('given', 5);
    expect(outcomeOf(await app.order('given', 'first'))).toBe('201');
    await redis.admin.set('lock:stock:given', 'someone else');
    expect(outcomeOf(await app.order('given', 'second'))).toBe('409 LOCK_BUSY');

    await app.stop();
    expect(await redis.admin.hget('sale:given', 'stock')).toBe('4');
    for (const key of ['sale', 'buyers', 'orders']) {
      expect(await redis.admin.ttl(`${key}:given`)).toBeGreaterThan(86_000);
    }
    expect(app.output).toMatch(/^Using the Redis at REDIS_URL/);
    expect(app.output).not.toContain('right-secret');
  });

  it('replaces an instance that dies, and leaves no process after SIGTERM to the child of npm alone', async () => {
    await (app = new SampleApp({ INSTANCES: '1', REDIS_URL: redisUrl() }, NPM_START)).ready();
    const instances = () => matching(descendantsOf(app.process.pid), /instance\.js$/);
    const [first] = instances();
    process.kill(first.pid, 'SIGKILL');
    await waitFor(() => instances().some(({ pid }) => pid !== first.pid));

    const family = descendantsOf(app.process.pid);
    const [child] = matching(family, /^(sh -c|\S*node) .*main\.js$/);
    process.kill(child.pid, 'SIGTERM');
    await allEnded(family);
  });

  it('says that the port is in use', async () => {
    app = new SampleApp({ INSTANCES: '2', REDIS_URL: redisUrl(), PORT: String(redis.port) });
    expect(await app.exited).toBe(1);
    expect(app.output).toMatch(new RegExp(`…\n.*The port is in use .*${redis.port}.* Set PORT to another.\n$`));
  });

  it.each(['http', '65536', '-1', '80.5'])('refuses PORT=%s by name', async (PORT) => {
    app = new SampleApp({ PORT });
    expect(await app.exited).toBe(1);
    expect(app.output).toContain(`PORT must be a whole number from 0 to 65535, not "${PORT}"`);
  });

  it('does not announce itself when nothing answers at REDIS_URL', async () => {
    const { port, release } = await reservePort();
    app = new SampleApp({ INSTANCES: '1', REDIS_URL: `redis://127.0.0.1:${port}` });
    expect(await app.exited.finally(release)).toBe(1);
    expect(app.output).toMatch(/REDIS_URL.*ECONNREFUSED/);
    expect(app.url).toBe('');
  });

  it('names a wrong password without printing it', async () => {
    app = new SampleApp({ INSTANCES: '1', REDIS_URL: redisUrl('wrong-secret') });
    expect(await app.exited).toBe(1);
    expect(app.output).toMatch(/password/i);
    expect(app.output).not.toContain('wrong-secret');
  });
});
