import { describeNative } from '../support/describe-native.js';
import { startCluster } from '../support/cluster.js';
import { contract } from './contract.js';

describeNative('a three-shard Cluster', () => contract(() => startCluster({ nodeTimeout: 5000 })));
