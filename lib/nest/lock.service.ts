import { Inject, Injectable, Logger, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import type { LockSettings } from '../core/api/lock-options.js';
import { LockManager } from '../core/manager/lock-manager.js';
import { systemClock } from '../core/runtime/clock.js';
import { LockStore } from '../core/store/lock-store.js';
import { AppShutdown } from './app-shutdown.js';
import { CHECKED_OPTIONS } from './redis-lock.module-definition.js';
import { Transactions } from './transactions/transactions.js';

/** Takes locks. It connects when the app starts, and closes after the app's last request and last shutdown hook. */
@Injectable()
export class LockService extends LockManager implements OnModuleInit, OnModuleDestroy {
  private closesLast = false;

  constructor(
    @Inject(LockStore) store: LockStore,
    @Inject(CHECKED_OPTIONS) settings: LockSettings,
    @Inject(AppShutdown) private readonly shutdown?: AppShutdown,
    @Inject(Transactions) transactions?: Transactions,
  ) {
    const releaseAfter = settings.releaseAfter ?? transactions?.currentEnd;
    super(store, { ...settings, releaseAfter }, new Logger(LockService.name));
  }

  onModuleInit(): Promise<void> {
    return this.start();
  }

  /** Leaders step down at once. Everyone else is served until the app has finished, or for `shutdownTimeout`. */
  onModuleDestroy(): void {
    this.stepDown();
    const { shutdown } = this;
    if (!shutdown) return;
    this.closesLast = true;
    // A hook or a request may itself be waiting for a lock, and then only this timer ends its wait.
    const timer = systemClock.setTimeout(() => {
      shutdown.abandonRequests();
      void this.close();
    }, this.shutdownTimeout);
    shutdown.afterHooks(() => {
      timer.cancel();
      return this.close();
    });
  }

  /** Closes a service that is shut down by itself, and not with an app. */
  async onApplicationShutdown(): Promise<void> {
    if (!this.closesLast) await this.close();
  }
}
