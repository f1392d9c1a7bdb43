import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { findProviders } from '../discovery.js';
import { ErrorMapper } from './error-mapper.js';

type Resolver = (...args: unknown[]) => unknown;

/** The part of graphql-js that is used here. The package is no dependency of this one. */
interface Schema {
  getTypeMap(): Record<string, { getFields?(): Record<string, { resolve?: Resolver; subscribe?: Resolver }> }>;
}

/**
 * GraphQL sends the message of whatever a resolver throws, and Nest runs no interceptor or filter for a field resolver
 * or for a subscription's events. So every resolver of the finished schema is wrapped.
 */
@Injectable()
export class GraphqlMask implements OnApplicationBootstrap {
  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ErrorMapper) private readonly errors: ErrorMapper,
  ) {}

  onApplicationBootstrap(): void {
    const hosts = findProviders<{ schema: Schema }>(this.modules, 'GraphQLSchemaHost');
    for (const [name, type] of hosts.flatMap((host) => Object.entries(typesOf(host)))) {
      // The introspection types are shared by every schema in the process.
      if (name.startsWith('__')) continue;
      for (const field of Object.values(type.getFields?.() ?? {})) {
        field.resolve &&= this.wrap(field.resolve, this.maskValue);
        field.subscribe &&= this.wrap(field.subscribe, this.maskEvents);
      }
    }
  }

  private wrap(resolver: Resolver, mask: (result: unknown) => unknown): Resolver {
    const { rethrow } = this;
    return function (this: unknown, ...args) {
      try {
        return mask(resolver.apply(this, args));
      } catch (error) {
        return rethrow(error);
      }
    };
  }

  private readonly rethrow = (error: unknown): never => {
    throw this.errors.forTransport(error, 'graphql');
  };

  /** A resolver can also fail by returning an error, and each item of a list can fail by itself. */
  private readonly maskValue = (value: unknown): unknown => {
    if (isThenable(value)) return value.then(this.maskValue, this.rethrow);
    if (Array.isArray(value)) return value.some(canFail) ? value.map(this.maskValue) : value;
    return this.errors.forTransport(value, 'graphql');
  };

  private readonly maskEvents = (source: unknown): unknown => {
    if (isThenable(source)) return source.then(this.maskEvents, this.rethrow);
    const events = (source as Partial<AsyncIterable<unknown>> | undefined)?.[Symbol.asyncIterator]?.();
    if (!events) return this.maskValue(source);
    const masked: AsyncIterableIterator<unknown> = {
      next: () => Promise.resolve(events.next()).catch(this.rethrow),
      return: events.return?.bind(events),
      throw: events.throw?.bind(events),
      [Symbol.asyncIterator]: () => masked,
    };
    return masked;
  };
}

function typesOf(host: { schema: Schema }): ReturnType<Schema['getTypeMap']> {
  try {
    return host.schema.getTypeMap();
  } catch {
    // A federation gateway has no schema of its own, and its host throws.
    return {};
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';
}

function canFail(item: unknown): boolean {
  return isThenable(item) || item instanceof Error || Array.isArray(item);
}
