const tsconfig = { module: 'esnext', moduleResolution: 'bundler', esModuleInterop: true };

export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  testPathIgnorePatterns: ['/fixtures/', '<rootDir>/test/slow/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true, tsconfig }] },
  moduleNameMapper: {
    '^nestjs-redis-lock$': '<rootDir>/lib/index.ts',
    '^nestjs-redis-lock/(.*)$': '<rootDir>/lib/$1.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  testTimeout: 30_000,
  // More workers than the two cores of a small machine, because most suites mainly wait for leases and failovers.
  maxWorkers: 4,
  maxConcurrency: 10,
  waitForUnhandledRejections: true,
  reporters: process.env.CI === 'true' ? ['default', '<rootDir>/test/support/no-skips.reporter.js'] : ['default'],
};
