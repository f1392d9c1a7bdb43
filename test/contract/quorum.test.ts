import { describe } from '@jest/globals';
import { startQuorum } from '../support/topology.js';
import { contract } from './contract.js';

describe('a quorum', () => contract(startQuorum, { quorum: true }));
