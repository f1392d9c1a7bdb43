import { equal, match } from 'node:assert/strict';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Consumer } from './consumers.js';
import { run } from './run.js';

const PACKAGE = 'nestjs-redis-lock';
const NEST_PACKAGES = ['common', 'core', 'platform-express', 'testing'];
const TRANSPORT_PACKAGES = ['bullmq', 'microservices', 'platform-socket.io', 'websockets'];

/** The files of fixtures/ as a project of their own in `cwd`, which is outside the checkout. */
export class ConsumerProject {
  constructor(
    private readonly consumer: Consumer,
    private readonly cwd: string,
  ) {}

  /** `source` is what a user would give to `npm install`. */
  async install(source: string): Promise<void> {
    const { type, nest, dependencies, compilerOptions } = this.consumer;
    await cp('test/package/fixtures', this.cwd, { recursive: true });
    await this.write('package.json', {
      private: true,
      type,
      dependencies: {
        ...Object.fromEntries(NEST_PACKAGES.map((name) => [`@nestjs/${name}`, nest])),
        '@types/node': '26',
        ...dependencies,
        rxjs: '7',
      },
    });
    await this.write('tsconfig.json', {
      compilerOptions: {
        ...compilerOptions,
        strict: true,
        experimentalDecorators: true,
        emitDecoratorMetadata: true,
        types: ['node'],
        rootDir: 'src',
        outDir: 'dist',
      },
      include: ['src'],
      exclude: ['src/*.spec.ts', 'src/telemetry.ts'],
    });
    await this.npmInstall(source);
  }

  /** Without skipLibCheck, so that the package's own declarations are checked too. */
  async compile(): Promise<void> {
    await this.node(['node_modules/typescript/bin/tsc']);
  }

  async lockAndExit(redisUrl: string, program = 'dist/main.js'): Promise<void> {
    const output = await run('node', [program], {
      cwd: this.cwd,
      env: { REDIS_URL: redisUrl },
      timeout: 30_000,
    });
    equal(output, 'closed\n');
  }

  async loadOneCopy(): Promise<void> {
    await this.node(['one-copy.mjs', PACKAGE, `${PACKAGE}/testing`]);
  }

  async passJest(): Promise<void> {
    const flags = this.consumer.type === 'module' ? ['--experimental-vm-modules'] : [];
    match(await this.node([...flags, 'node_modules/jest/bin/jest.js', '--json']), /"numPassedTests":1,/);
  }

  /** Late, so that the steps before it show that the optional peers are optional. */
  async addTelemetry(): Promise<void> {
    await this.npmInstall('@opentelemetry/api@1');
    await this.write('tsconfig.otel.json', { extends: './tsconfig.json', exclude: ['src/*.spec.ts'] });
    await this.node(['node_modules/typescript/bin/tsc', '--noEmit', '-p', 'tsconfig.otel.json']);
    await this.node(['one-copy.mjs', `${PACKAGE}/otel`]);
  }

  /** Filters, gateways and the order of shutdown hooks differ between the versions of Nest. */
  async useTransports(redisUrl: string): Promise<void> {
    const { nest, graphql } = this.consumer;
    const packages = TRANSPORT_PACKAGES.map((name) => `@nestjs/${name}@${nest}`);
    await this.npmInstall(...packages, `@nestjs/graphql@${graphql}`, 'graphql@16', 'bullmq@5', 'socket.io-client@4');
    await this.write('tsconfig.transports.json', {
      extends: './tsconfig.json',
      compilerOptions: { rootDir: 'transports', outDir: 'dist/transports', skipLibCheck: true },
      include: ['transports'],
    });
    await this.node(['node_modules/typescript/bin/tsc', '-p', 'tsconfig.transports.json']);
    for (const program of ['errors', 'deploy']) await this.lockAndExit(redisUrl, `dist/transports/${program}.js`);
  }

  private npmInstall(...specs: string[]): Promise<string> {
    return run('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', ...specs], { cwd: this.cwd });
  }

  private node(args: string[]): Promise<string> {
    return run('node', args, { cwd: this.cwd });
  }

  private write(name: string, content: object): Promise<void> {
    return writeFile(join(this.cwd, name), JSON.stringify(content, null, 2));
  }
}
