import type { Type } from '@nestjs/common';
import { MetadataScanner, type ModulesContainer } from '@nestjs/core';

// The metadata keys of two optional packages.
const MESSAGE_PATTERN = 'microservices:pattern';
const GATEWAY = 'websockets:is_gateway';

/** The controllers with a `@MessagePattern`, an `@EventPattern` or a gRPC method. */
export function findMessageControllers(modules: ModulesContainer): Type[] {
  const scanner = new MetadataScanner();
  return classesOf(modules, 'controllers').filter(({ prototype }) =>
    scanner.getAllMethodNames(prototype).some((name) => Reflect.hasMetadata(MESSAGE_PATTERN, prototype[name])),
  );
}

export function findGateways(modules: ModulesContainer): Type[] {
  return classesOf(modules, 'providers').filter((type) => Reflect.hasMetadata(GATEWAY, type));
}

/** The provided instances of another package's class or of a subclass. By name, since that package may be absent. */
export function findProviders<T>(modules: ModulesContainer, className: string): T[] {
  const instances = [...modules.values()].flatMap(({ providers }) => [...providers.values()].map((p) => p.instance));
  return [...new Set(instances)].filter((instance) => inherits(instance, className)) as T[];
}

function inherits(value: unknown, className: string): boolean {
  try {
    const prototype: object | null = Object.getPrototypeOf(value);
    return prototype !== null && (prototype.constructor?.name === className || inherits(prototype, className));
  } catch {
    // A provider can be a proxy that throws when it is touched outside a request.
    return false;
  }
}

function classesOf(modules: ModulesContainer, kind: 'controllers' | 'providers'): Type[] {
  return [...modules.values()]
    .flatMap((module) => [...module[kind].values()])
    .map(({ metatype }) => metatype as Type)
    .filter((type) => typeof type === 'function');
}
