import { Inject, Injectable, type OnApplicationShutdown, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';

/**
 * Tells when an app has finished with its locks. Nest orders shutdown hooks by its version and by the order of
 * imports, and waits neither for message handlers nor for a route whose client has left.
 */
@Injectable()
export class AppShutdown implements OnModuleDestroy {
  private readonly modules: { readonly instance: unknown; isDependencyTreeStatic(): boolean }[];
  private readonly lastSteps: (() => unknown)[] = [];
  private requests = 0;
  private abandoned = false;
  private onIdle: (() => void) | undefined;

  constructor(@Inject(ModulesContainer) modules: ModulesContainer) {
    // Listed now, because Nest calls no hook of a module that is loaded lazily.
    this.modules = [...modules.values()].map((module) => module.getProviderByKey(module.metatype));
  }

  /** Counts a request as running, until the first call of the function returned. */
  trackRequest(): () => void {
    let running = true;
    this.requests++;
    return () => {
      if (running && --this.requests === 0) this.onIdle?.();
      running = false;
    };
  }

  /** Lets the last steps begin although requests are still running. */
  abandonRequests(): void {
    this.abandoned = true;
    this.onIdle?.();
  }

  /** Runs `step` after every shutdown hook and request, ahead of the steps added before. `app.close()` waits for it. */
  afterHooks(step: () => unknown): void {
    this.lastSteps.unshift(step);
  }

  /** Within a module, Nest calls the hook of the module's class last. Whichever of those ends last runs the steps. */
  onModuleDestroy(): void {
    const classes = this.modules.filter((module) => module.isDependencyTreeStatic()).map(({ instance }) => instance);
    const pending = new Set(classes as Partial<OnApplicationShutdown>[]);
    for (const instance of pending) {
      const own = instance.onApplicationShutdown;
      instance.onApplicationShutdown = async (signal) => {
        try {
          await own?.call(instance, signal);
        } finally {
          pending.delete(instance);
          if (pending.size === 0) await this.finish();
        }
      };
    }
  }

  private async finish(): Promise<void> {
    if (this.requests > 0 && !this.abandoned) await new Promise<void>((resolve) => (this.onIdle = resolve));
    for (const step of this.lastSteps.splice(0)) await step();
  }
}
