import { Inject, Injectable } from '@nestjs/common';
import { LockError, type LockErrorCode } from '../core/api/errors.js';
import { LockService } from './lock.service.js';

export type LockHealth = { status: 'up' } | { status: 'down'; code: LockErrorCode };

/** For Terminus 11 and later: `health.check([() => indicator.isHealthy('locks')])`. */
@Injectable()
export class LockHealthIndicator {
  constructor(@Inject(LockService) private readonly locks: LockService) {}

  /** Reports under `name` whether the store answers. The message is left out, since it may hold an address. */
  async isHealthy(name: string = 'locks'): Promise<Record<string, LockHealth>> {
    try {
      await this.locks.checkHealth();
      return { [name]: { status: 'up' } };
    } catch (error) {
      if (!(error instanceof LockError)) throw error;
      return { [name]: { status: 'down', code: error.code } };
    }
  }
}
