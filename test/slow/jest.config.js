import config from '../../jest.config.js';

export default {
  ...config,
  rootDir: '../..',
  roots: ['<rootDir>/test/slow'],
  testPathIgnorePatterns: [],
  // These tests measure outages and load, so few run at once.
  maxWorkers: 1,
  maxConcurrency: 4,
};
