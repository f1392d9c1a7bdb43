/** A user's project. Its settings follow the starter of that Nest version. */
export interface Consumer {
  readonly name: string;
  readonly type: 'commonjs' | 'module';
  readonly nest: string;
  readonly dependencies: Readonly<Record<string, string>>;
  /** The version of `@nestjs/graphql` for this Nest. */
  readonly graphql: string;
  readonly compilerOptions: Readonly<Record<string, unknown>>;
}

const jest = (version: string): Record<string, string> => ({
  jest: version,
  '@jest/globals': version,
  'ts-jest': '29',
});

// None has the esnext.disposable lib.
export const CONSUMERS: readonly Consumer[] = [
  {
    name: 'nest-10',
    type: 'commonjs',
    nest: '10',
    graphql: '12',
    // TypeScript 5.3 cannot read the types of a later Node.
    dependencies: { ioredis: '5.4', 'reflect-metadata': '0.1', typescript: '5.3', '@types/node': '20', ...jest('29') },
    compilerOptions: { module: 'commonjs', moduleResolution: 'node10', target: 'ES2021', esModuleInterop: true },
  },
  {
    name: 'nest-11',
    type: 'commonjs',
    nest: '11',
    graphql: '13',
    dependencies: { ioredis: '5', 'reflect-metadata': '0.2', typescript: '5', ...jest('30') },
    compilerOptions: { module: 'nodenext', target: 'ES2023', isolatedModules: true },
  },
  {
    name: 'nest-12',
    type: 'module',
    nest: '12',
    graphql: '14',
    dependencies: { ioredis: '6', 'reflect-metadata': '0.2', typescript: '6.0', ...jest('30') },
    compilerOptions: { module: 'nodenext', target: 'ES2023', isolatedModules: true },
  },
];
