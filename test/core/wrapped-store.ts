import { InMemoryLockStore } from 'nestjs-redis-lock/testing';
import type { StoreClient, StoreConnection } from '../../lib/core/store/lock-store.js';

/** An in-memory store with some requests replaced, for answers that a real server gives only by chance. */
export class WrappedStore extends InMemoryLockStore {
  client!: StoreClient;
  /** The store's own requests, for a replacement to call. */
  real!: StoreConnection;
  /** What the app calls. Assign to its members. */
  connection!: StoreConnection;

  override connect(client: StoreClient): StoreConnection {
    this.client = client;
    this.real = super.connect(client);
    return (this.connection = { ...this.real });
  }
}
