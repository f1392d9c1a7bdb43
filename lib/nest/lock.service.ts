import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  Logger,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { LockManager } from '../core/manager/lock-manager.js';
import type { LockSettings } from '../core/api/lock-options.js';
import { LockStore } from '../core/store/lock-store.js';
import { CHECKED_OPTIONS } from './redis-lock.module-definition.js';

/** Takes locks. It connects when the app starts, and closes after the app's last request. */
@Injectable()
export class LockService extends LockManager implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  constructor(@Inject(LockStore) store: LockStore, @Inject(CHECKED_OPTIONS) settings: LockSettings) {
    super(store, settings, new Logger(LockService.name));
  }

  onModuleInit(): Promise<void> {
    return this.start();
  }

  beforeApplicationShutdown(): void {
    this.drain();
  }

  // Requests in flight finish between the two shutdown hooks, and their locks need the connections until then.
  onApplicationShutdown(): Promise<void> {
    return this.close();
  }
}
