import { Inject, Optional } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { LockUsageError } from '../core/api/errors.js';
import type { LockManager } from '../core/manager/lock-manager.js';
import { currentLockRequest } from './lock-request.js';
import { LockService } from './lock.service.js';

interface App {
  readonly locks: LockService;
  readonly modules: ModulesContainer;
}

const INJECTED = Symbol('LockService');

// An instance is matched to its app by identity, never by "the current app": tests run several in one process.
const openApps: App[] = [];
const owners = new WeakMap<object, App>();

/** Makes an app's providers findable until the returned function is called. */
export function registerApp(locks: LockService, modules: ModulesContainer): () => void {
  const app = { locks, modules };
  openApps.push(app);
  return () => {
    if (openApps.includes(app)) openApps.splice(openApps.indexOf(app), 1);
  };
}

/** Has Nest give `LockService` to each instance that it constructs of this class or of a subclass. */
export function injectService(prototype: object): void {
  if (Reflect.hasMetadata(INJECTED, prototype)) return;
  Reflect.defineMetadata(INJECTED, true, prototype);
  Inject(LockService)(prototype, INJECTED);
  // A module that is tested alone still boots, and its other methods work.
  Optional()(prototype, INJECTED);
}

/** Gives an instance its locks by hand, where Nest would have injected them. */
export function bindService(instance: object, locks: LockManager): void {
  Object.defineProperty(instance, INJECTED, { value: locks, configurable: true, writable: true });
}

/** The `LockService` of the app that `instance` belongs to. `method` names the caller in the error. */
export function findService(instance: object | undefined, method: string): LockManager {
  const locks =
    (instance as { [INJECTED]?: LockManager } | undefined)?.[INJECTED] ??
    (instance && findOwner(instance)?.locks) ??
    currentLockRequest()?.locks;
  if (locks) return locks;
  throw new LockUsageError(
    `${method} is @Locked, but no LockService was found for it, so it did not run. ` +
      'Import RedisLockModule.forRoot() in the app, and call the method on an instance that Nest provides: ' +
      'not on one made with `new`, not detached from its instance, and not from the constructor. ' +
      'In a unit test, use bindLocks from nestjs-redis-lock/testing',
  );
}

/** Nest injects no properties into what `useFactory` and `useValue` supply, so those are searched for. */
function findOwner(instance: object): App | undefined {
  const known = owners.get(instance);
  if (known && openApps.includes(known)) return known;
  const owner = openApps.findLast(({ modules }) => provides(modules, instance));
  if (owner) owners.set(instance, owner);
  // A closed app still answers for its providers: it refuses their locks, and says why.
  return owner ?? known;
}

function provides(modules: ModulesContainer, instance: object): boolean {
  for (const { providers } of modules.values()) {
    for (const provider of providers.values()) {
      if (provider.instance === instance) return true;
      if (provider.isTransient && provider.getStaticTransientInstances().some((made) => made?.instance === instance)) {
        return true;
      }
    }
  }
  return false;
}
