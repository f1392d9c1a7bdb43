import { describe } from '@jest/globals';
import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import { contract } from './contract.js';

describe('the in-memory store', () => {
  contract(async () => ({ options: { store: new InMemoryLockStore() }, servers: [], stop: async () => {} }));
});
