// The list of operations.
import type { OperationKind } from '../../../model/operations.js';
import { add } from '../ops/add.js';
import { avgPool } from '../ops/avg-pool.js';
import { batchNorm } from '../ops/batch-norm.js';
import { concat } from '../ops/concat.js';
import { conv } from '../ops/conv.js';
import { dense } from '../ops/dense.js';
import { dropout } from '../ops/dropout.js';
import { expand } from '../ops/expand.js';
import { flatten } from '../ops/flatten.js';
import { groupNorm } from '../ops/group-norm.js';
import { layerNorm } from '../ops/layer-norm.js';
import { map } from '../ops/map.js';
import { matmul } from '../ops/matmul.js';
import { maxPool } from '../ops/max-pool.js';
import { multiply } from '../ops/multiply.js';
import { reduce } from '../ops/reduce.js';
import { slice } from '../ops/slice.js';
import { tensor } from '../ops/tensor.js';
import { transpose } from '../ops/transpose.js';
import { unflatten } from '../ops/unflatten.js';
import type { Kernel, Wired } from './pass.js';

export const KERNELS: Readonly<Record<OperationKind, (op: Wired) => Kernel>> = {
  dense,
  conv,
  maxPool,
  avgPool,
  flatten,
  add,
  concat,
  dropout,
  batchNorm,
  groupNorm,
  layerNorm,
  unflatten,
  tensor,
  slice,
  transpose,
  reduce,
  expand,
  multiply,
  matmul,
  map,
};
