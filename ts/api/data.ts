// localsgd/data. All that is exported here stays supported.
export { Dataset, type Indexed } from '../data/dataset/dataset.js';
export type { DownloadOptions, DownloadProgress } from '../data/dataset/download.js';
export { readTsv, type Splitter, type TsvOptions } from '../data/dataset/tsv.js';
export type { PartitionRule } from '../data/partition/partition.js';
export { openStore, type SparseExample, type StoreOptions } from './open-store.js';
export { partition } from './partition.js';
export {
  type DatasetOptions,
  type Example,
  getDatasets,
  readTable,
  type SplitSource,
  type TableOptions,
  type TableRow,
} from './readers.js';
