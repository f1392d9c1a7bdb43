import { types } from 'node:util';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { runOutside } from '../core/reentrancy/scope.js';

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** Known by their methods, so that neither package is a dependency. `unawaited` start handlers and wait for none. */
const PUBLISHERS = [
  // EventEmitter2, of @nestjs/event-emitter
  { unawaited: ['emit'], others: ['emitAsync', 'onAny'] },
  // EventBus, of @nestjs/cqrs
  { unawaited: ['publish', 'publishAll'], others: ['registerSagas'] },
];

/** A provider can be listed under several tokens, and shared by several apps. */
const isolated = new WeakSet<object>();

/** Runs the listeners of the app's events outside the publisher's locks, beside which they would otherwise run. */
@Injectable()
export class EventIsolation implements OnModuleInit {
  constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {}

  onModuleInit(): void {
    for (const { providers } of this.modules.values()) {
      for (const { instance } of providers.values()) isolate(instance);
    }
  }
}

function isolate(instance: unknown): void {
  // A proxy may throw at any look, or claim to have every method.
  if (typeof instance !== 'object' || instance === null || types.isProxy(instance) || isolated.has(instance)) return;
  const publisher = PUBLISHERS.find(({ unawaited, others }) => [...unawaited, ...others].every((m) => m in instance));
  if (!publisher) return;
  isolated.add(instance);
  for (const name of publisher.unawaited) {
    // Looked up at each call, so that a tracer or a spy can still wrap the class's method later.
    const owner = (Object.hasOwn(instance, name) ? { ...instance } : Object.getPrototypeOf(instance)) as Methods;
    function outside(this: unknown, ...args: unknown[]): unknown {
      return runOutside(() => owner[name]!.apply(this, args));
    }
    // With its properties, since an own method may be a test's mock.
    Reflect.set(instance, name, Object.setPrototypeOf(outside, owner[name]!));
  }
}
