import {
  type ArgumentsHost,
  type CallHandler,
  Catch,
  type ExceptionFilter,
  type ExecutionContext,
  type NestInterceptor,
  type Type,
} from '@nestjs/common';
import { EXCEPTION_FILTERS_METADATA, INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import type { ModulesContainer } from '@nestjs/core';
import type { Observable } from 'rxjs';
import { findGateways, findMessageControllers } from './discovery.js';
import { type LockErrorFilter, UnmaskedLockError } from './errors/lock-error.filter.js';
import { currentLockRequest } from './lock-request.js';
import type { LockInterceptor } from './lock.interceptor.js';

interface Enhancers {
  readonly interceptor: LockInterceptor;
  readonly filter: LockErrorFilter;
}

/** A class outlives its app, and tests put one class in several apps. So its metadata names this, and not an app. */
@Catch(UnmaskedLockError)
class ClassEnhancer implements NestInterceptor, ExceptionFilter {
  readonly apps = new Set<Enhancers>();

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const [app, rival] = this.apps;
    const ranGlobally = currentLockRequest()?.context === context;
    if (!app || ranGlobally) return next.handle();
    // With two apps, nothing tells whose request this is, and it must not lend the other's locks.
    return rival ? app.interceptor.enter({ context }, next) : app.interceptor.intercept(context, next);
  }

  catch(error: unknown, host: ArgumentsHost): unknown {
    const [app] = this.apps;
    return app?.filter.catch(error, host);
  }
}

const enhancers = new WeakMap<Type, ClassEnhancer>();

/**
 * Global enhancers do not reach the microservices of a hybrid app, nor gateways (Nest 12 gives those the interceptors
 * only). This puts the app's on those classes, until the returned function is called.
 */
export function enhanceClasses(modules: ModulesContainer, app: Enhancers): () => void {
  const gateways = findGateways(modules);
  const used = [...gateways, ...findMessageControllers(modules)].map((type) => {
    const enhancer = enhancers.get(type) ?? new ClassEnhancer();
    enhancers.set(type, enhancer);
    putFirst(INTERCEPTORS_METADATA, type, enhancer);
    // On a controller it would hide the app's global filters.
    if (gateways.includes(type)) putFirst(EXCEPTION_FILTERS_METADATA, type, enhancer);
    enhancer.apps.add(app);
    return enhancer;
  });
  return () => used.forEach(({ apps }) => apps.delete(app));
}

/** The first interceptor is the outermost, and the first filter is the last resort. */
function putFirst(key: string, type: Type, enhancer: ClassEnhancer): void {
  const present: unknown[] = Reflect.getMetadata(key, type) ?? [];
  Reflect.defineMetadata(key, [enhancer, ...present.filter((other) => !(other instanceof ClassEnhancer))], type);
}
