import { inspect } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { LockUsageError } from 'nestjs-redis-lock';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { startApp } from '../support/app.js';
import { startServer } from '../support/server.js';

const store = new InMemoryLockStore();
let server;

beforeAll(async () => (server = await startServer()));
afterAll(() => server.stop());

test.each([
  ['no store at all', () => ({}), /redis.*cluster.*quorum.*store/],
  ['an unset variable as the URL', () => ({ redis: undefined }), /redis/],
  ['an empty URL', () => ({ redis: '' }), /redis/],
  ['two stores', ({ url }) => ({ redis: url, store }), /redis.*store/],
  ['a URL of another scheme', ({ address }) => ({ redis: `http://:hunter2@${address}` }), /redis:\/\//],
  ['a URL that does not parse', ({ host }) => ({ redis: `redis://:hunter2@${host}:port` }), /redis/],
  ['a port in place of the URL', ({ port }) => ({ redis: port }), /redis/],
  ['a Cluster with no nodes', () => ({ cluster: { nodes: [], redisOptions: { password: 'hunter2' } } }), /nodes/],
  ['a quorum of two', ({ address }) => ({ quorum: [1, 2].map(() => `redis://:hunter2@${address}`) }), /three|3/],
  ['a quorum as one string', ({ address }) => ({ quorum: `redis://:hunter2@${address}` }), /quorum/],
  ['a quorum with an unset member', ({ url }) => ({ quorum: [url, url, undefined] }), /quorum/],
  ['a store that is none', () => ({ store: {} }), /store/],
  ['a prefix that is no string', ({ url }) => ({ redis: url, prefix: 7 }), /prefix/],
  ['a ttl in seconds', () => ({ store, ttl: 30 }), /ttl.*(milliseconds|\bms\b)/],
  ['a wait that is no duration', () => ({ store, wait: 'soon' }), /wait.*soon/],
  ['a negative shutdownTimeout', () => ({ store, shutdownTimeout: -1 }), /shutdownTimeout/],
])('%s fails the boot by name, and shows no password', async (_name, options, message) => {
  const error = await startApp(options(server)).then(
    (app) => app.close(),
    (error) => error,
  );
  expect(error).toBeInstanceOf(LockUsageError);
  expect(error.message).toMatch(message);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
});
