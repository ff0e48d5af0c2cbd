import { stopSharedCluster } from './suite.js';

// In a parallel run this hook follows every file. A worker keeps its cluster, which ends with its process.
export const mochaHooks = process.env.MOCHA_WORKER_ID === undefined ? { afterAll: stopSharedCluster } : {};
