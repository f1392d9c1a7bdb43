import type { TestServer } from './server.js';

/** The steps by which `redis-cli --cluster reshard` moves one slot. */
export class SlotMigration {
  constructor(
    readonly slot: number,
    readonly source: TestServer,
    readonly target: TestServer,
    private readonly primaries: TestServer[],
  ) {}

  async begin(): Promise<void> {
    await this.setSlot(this.target, 'IMPORTING', this.source);
    await this.setSlot(this.source, 'MIGRATING', this.target);
  }

  /** Moves the slot's keys and leaves the migration open, so that the source answers ASK for them. */
  async moveKeys(): Promise<void> {
    const { host, port, admin } = this.target;
    const auth = admin.options.password ? ['AUTH', admin.options.password] : [];
    for (;;) {
      const keys = await this.source.admin.cluster('GETKEYSINSLOT', this.slot, 100);
      if (keys.length === 0) return;
      await this.source.admin.call('MIGRATE', host, port, '', 0, 10_000, ...auth, 'KEYS', ...keys);
    }
  }

  async finish(): Promise<void> {
    await this.moveKeys();
    for (const server of new Set([this.target, this.source, ...this.primaries])) {
      await this.setSlot(server, 'NODE', this.target).catch((error: Error) => {
        // A source that hears of the loss of its last slot turns into a replica.
        if (server !== this.source || !error.message.includes('only with masters')) throw error;
      });
    }
  }

  private async setSlot(server: TestServer, state: string, peer: TestServer): Promise<void> {
    await server.admin.call('CLUSTER', 'SETSLOT', this.slot, state, await peer.admin.cluster('MYID'));
  }
}
