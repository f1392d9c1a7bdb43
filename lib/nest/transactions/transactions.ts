import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { findProviders } from '../discovery.js';
import { CHECKED_OPTIONS } from '../redis-lock.module-definition.js';
import type { RedisLockOptions } from '../redis-lock.options.js';
import { type TransactionHost, watchTransactionHost } from './nestjs-cls.js';
import { type DataSource, typeormTransactionEnd } from './typeorm.js';

type End = Promise<unknown>;

/** The default `releaseAfter`: it finds the transactions of typeorm-transactional and `@nestjs-cls/transactional`. */
@Injectable()
export class Transactions implements OnModuleInit {
  private finders: (() => End | undefined)[] = [];
  private readonly pairs = new WeakMap<End, WeakMap<End, End>>();

  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(CHECKED_OPTIONS) private readonly options: RedisLockOptions,
  ) {}

  onModuleInit(): void {
    if (this.options.releaseAfter) return;
    this.finders = [
      ...findProviders<DataSource>(this.modules, 'DataSource').map((source) => () => typeormTransactionEnd(source)),
      ...findProviders<TransactionHost>(this.modules, 'TransactionHost')
        .filter((host) => 'isTransactionActive' in host && 'withTransaction' in host)
        .map(watchTransactionHost),
    ];
  }

  /** Settles when every transaction that the running code is in has ended. */
  readonly currentEnd = (): End | undefined => {
    let all: End | undefined;
    for (const find of this.finders) {
      const end = find();
      if (end) all = all ? this.both(all, end) : end;
    }
    return all;
  };

  /** Always the same promise for one pair, because only code under the same promise may take a key again. */
  private both(first: End, second: End): End {
    const known = this.pairs.get(first) ?? new WeakMap<End, End>();
    const both = known.get(second) ?? Promise.all([first, second]);
    this.pairs.set(first, known.set(second, both));
    return both;
  }
}
