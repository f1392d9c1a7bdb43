import { describeNative } from '../support/describe-native.js';
import { startSentinel } from '../support/sentinel.js';
import { contract } from './contract.js';

// A busy machine must not set off a failover here.
describeNative('Sentinel', () => contract(() => startSentinel({ downAfter: 30_000 })));
