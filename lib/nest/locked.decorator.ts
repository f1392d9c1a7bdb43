import { LockUsageError } from '../core/api/errors.js';
import { lockMethod, type Method } from './locked-method.js';
import { type Deferred, labelled, type LockedOptions, planLock } from './locked.options.js';
import { injectService } from './service-lookup.js';

/** Fits a method of `Instance` that takes `Args` and returns `Result`. The compiler infers all three from the method. */
export interface LockedDecorator<Args extends unknown[], Instance extends object, Result extends Deferred> {
  // Cannot be called. With a second signature TypeScript compares loosely enough for `applyDecorators` to accept this.
  (...never: [never, never, never, never]): void;
  (
    // `Instance` is only inferred from it: `applyDecorators` needs a decorator that takes any object.
    prototype: Instance | object,
    property: string | symbol,
    descriptor: { value?: (...args: Args) => Result },
  ): void;
}

/** Runs the method under a lock, until its promise settles or its Observable ends. It never runs unlocked. */
export function Locked<Args extends unknown[], Instance extends object = object, Result extends Deferred = Deferred>(
  options: LockedOptions<Args, Instance, Result>,
): LockedDecorator<Args, Instance, Result> {
  const plan = planLock(options as unknown as LockedOptions);

  return (prototype: object, property: string | symbol, descriptor: PropertyDescriptor | undefined) => {
    if (typeof prototype === 'function' || typeof descriptor?.value !== 'function') {
      throw new LockUsageError(
        `@Locked fits only instance methods, and ${String(property ?? 'a class')} is not one. Use LockService.withLock`,
      );
    }
    const method: Method = descriptor.value;
    const name = `${prototype.constructor.name}.${String(property)}`;
    const returnType: unknown = Reflect.getOwnMetadata('design:returntype', prototype, property);
    descriptor.value = disguise(lockMethod(method, `${name}()`, labelled(plan, name), returnType), method);
    injectService(prototype);
  };
}

/** Routes and guards are metadata on the function itself; Swagger reads its `name`, and BullMQ its `length`. */
function disguise(wrapper: Method, method: Method): Method {
  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper);
  }
  Object.defineProperties(wrapper, { name: { value: method.name }, length: { value: method.length } });
  return Object.assign(wrapper, method);
}
