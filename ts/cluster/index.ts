// localsgd/cluster. All that is exported here stays supported.
export { type Cluster, joinCluster } from './cluster.js';
export type { Synchronizer, SynchronizerOptions } from './synchronizer.js';
