// Opens one rank's share of a run's backend.
import { rowsIn } from '../../algorithms/round/local.js';
import { Participation } from '../../algorithms/round/participation.js';
import { loadAddon } from '../../backend/addon.js';
import { createBackend } from '../../backend/select.js';
import type { Membership } from '../../cluster/mpi/join.js';
import { type IndexRange, NodeBlocks } from '../../cluster/placement/node-blocks.js';
import { RankBackend } from '../../cluster/rank-backend.js';
import type { SparseRows } from '../../data/rows/features.js';
import type { Warn } from '../../support/warnings.js';
import { backendSpecOf } from '../session/backend-spec.js';
import type { Job } from '../session/job.js';
import type { Planner } from '../session/planner.js';

const ROWS_AT_ONCE = 4096;

function blocksOf(
  { seed, nodes, data, local, sync }: Job,
  { slots, algorithm }: Planner,
  ranks: number,
): NodeBlocks {
  const work = Float64Array.from(data.shardSizes, (rows) => rowsIn(local, rows, 0));
  const nodesKeepVectors = slots.blocks.some(({ placement }) => placement === 'node');
  if (nodesKeepVectors || !algorithm.trainsOnlySample || sync.participants === nodes)
    return new NodeBlocks(work, ranks);
  const participation = new Participation(seed, nodes, sync.dropout);
  return new NodeBlocks(work, ranks, (round) => participation.cohort(round, sync.participants));
}

function nonZerosIn({ data, spec }: Job, { first, end }: IndexRange): number {
  // A backend that lists its rows sets no room aside for them, so an estimate will do.
  if (data.listed && spec.backend !== 'js' && loadAddon().addon)
    return Math.ceil(((data.nonZeros ?? 0) * (end - first)) / data.rowCount);
  let total = 0;
  for (let row = first; row < end; row += ROWS_AT_ONCE)
    total += (data.rows(row, Math.min(ROWS_AT_ONCE, end - row)).features as SparseRows).indices.length;
  return total;
}

export function openPart(
  { world }: Membership,
  job: Job,
  planner: Planner,
  stopper: AbortController,
  warn: Warn,
): RankBackend {
  const { slots, scalars } = planner;
  const { testRows, validationRows, validationSizes, heldOutSizes, unseenRows } = job.data;
  const whole = {
    spec: backendSpecOf(job, slots.count, scalars.count),
    slots: slots.blocks,
    sync: job.sync,
    blocks: blocksOf(job, planner, world.size),
    sections: [testRows, validationSizes ?? validationRows, heldOutSizes ?? 0, unseenRows],
    nonZerosIn: (rows: IndexRange) => nonZerosIn(job, rows),
  };
  return new RankBackend(world, whole, (spec) => createBackend(spec, job.spec, job.threads, warn), stopper);
}
