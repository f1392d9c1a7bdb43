import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { describeNative } from '../support/describe-native.js';
import { startSentinel } from '../support/sentinel.js';
import { waitFor } from '../support/wait-for.js';
import { LEAST_ACL, LEAST_SENTINEL_ACL } from './least-acl.js';
import { scenario } from './rig.js';
import { terminateTls } from './tls.js';

describeNative('servers behind a front', () => {
  scenario('Sentinels are reached over TLS, and only with a certificate that is trusted', async (rig) => {
    const topology = await rig.own(startSentinel({ downAfter: 30_000 }));
    const { ca, ports } = await terminateTls(rig, topology.sentinels);
    const sentinels = topology.sentinels.map((server) => ({ host: server.host, port: ports.get(server) }));
    const redis = { ...topology.options.redis, sentinels, updateSentinels: false };
    const [trusting, wary] = await rig.pair(
      { redis: { ...redis, sentinelTLS: { ca } } },
      { redis: { ...redis, sentinelTLS: {} } },
    );
    expect(await trusting.withLock('k', () => 'entered')).toBe('entered');
    await expect(wary.tryAcquire('k')).rejects.toThrow(/self.signed/);
  });

  scenario('one endpoint that refuses scripts across slots still serves concurrent locks', async (rig) => {
    // A Cluster of one node that hides INFO behaves as a sharding proxy does.
    const server = await rig.server('--cluster-enabled', 'yes');
    await server.admin.cluster('ADDSLOTS', ...Array.from({ length: 16_384 }, (_, slot) => slot));
    await waitFor(async () => (await server.admin.cluster('INFO')).includes('cluster_state:ok'));
    await server.admin.acl('SETUSER', 'app', 'on', '>secret', '~*', '&*', '+@all', '-info');
    const { locks } = await rig.app({ redis: `redis://app:secret@${server.address}` });

    const keys = Array.from({ length: 50 }, (_, index) => `key-${index}`);
    expect(await Promise.all(keys.map((key) => locks.withLock(key, { wait: 0 }, () => key)))).toEqual(keys);
    expect(await server.info('errorstats')).toHaveProperty('errorstat_CROSSSLOT');
  });
});

test('the manual gives the least ACL that is tested', () => {
  const rules = readFileSync('docs/deployment.md', 'utf8').match(/(?<=[ `])[~&+][\w:*|-]+/g);
  expect(new Set(rules)).toEqual(new Set([...LEAST_ACL, ...LEAST_SENTINEL_ACL]));
});
