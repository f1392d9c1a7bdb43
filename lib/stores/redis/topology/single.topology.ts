import { now } from '../../../core/runtime/clock.js';
import type { Target } from '../connection/dial.js';
import type { Primary } from '../primary.js';
import { ReadBackAuthority } from '../recovery/read-back.js';
import type { Topology, TopologyHost } from './topology.js';

/** One address, behind which a managed service may swap the server. */
export class SingleTopology implements Topology {
  readonly primaries: readonly [Primary];

  constructor(
    private readonly target: Target,
    host: TopologyHost,
  ) {
    this.primaries = [host.openPrimary({ target: () => target, authority: (candidate) => new ReadBackAuthority(candidate) })];
  }

  route(): Primary {
    return this.primaries[0];
  }

  anyServer(): Target {
    return this.target;
  }

  look(): void {
    this.primaries[0].authority.confirm(now());
  }

  close(): Promise<void> {
    return this.primaries[0].close();
  }
}
