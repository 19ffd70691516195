// localsgd/cluster. All that is exported here stays supported.
export { type Cluster, joinCluster } from '../cluster/cluster.js';
export type { Synchronizer, SynchronizerOptions } from '../cluster/synchronizer.js';
