import { stopSharedCluster } from './suite.js';

export const mochaHooks = { afterAll: stopSharedCluster };
