import type { DynamicModule } from '@nestjs/common';
import type * as Library from '../../../lib/index.js';
import { importBuilt } from '../harness/root-package.js';
import type { Target } from './contender.js';

export const library = await importBuilt<typeof Library>('dist/esm/index.js');

/** Our module with nothing set but where Redis is. */
export function lockModule({ kind, nodes }: Target, prefix?: string): DynamicModule {
  const addresses = nodes.map(({ host, port }) => `${host}:${port}`);
  const urls = addresses.map((address) => `redis://${address}`);
  const where = { single: { redis: urls[0] }, cluster: { cluster: { nodes: addresses } }, quorum: { quorum: urls } };
  return library.RedisLockModule.forRoot({ ...where[kind], prefix });
}
