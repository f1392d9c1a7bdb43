import { describe } from '@jest/globals';
import { startPrimary } from '../support/topology.js';
import { contract } from './contract.js';

describe('one primary', () => contract(startPrimary));
