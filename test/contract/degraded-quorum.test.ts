import { describeNative } from '../support/describe-native.js';
import { startQuorum } from '../support/topology.js';
import { contract } from './contract.js';

describeNative('a quorum with a node down', () => {
  const startDegraded = async () => {
    const quorum = await startQuorum();
    await quorum.servers[0].kill();
    return quorum;
  };
  contract(startDegraded, { quorum: true });
});
