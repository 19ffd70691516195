import type { Membership } from '../../cluster/mpi/join.js';
import { type LocalResult, tryLocally, type World } from '../../cluster/mpi/world.js';
import type { RankBackend } from '../../cluster/rank-backend.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Plan } from '../../plan/plan.js';
import { LocalSgdError } from '../../support/errors.js';
import { printsFor } from '../persistence/data-fingerprint.js';
import { identityOf } from '../persistence/identity.js';
import type { TrainResult } from '../run.js';
import { loadRows } from '../session/backend-spec.js';
import type { PlanRequest } from '../session/driver.js';
import { Evaluator } from '../session/evaluator.js';
import { Planner } from '../session/planner.js';
import { withKept } from '../setup/kept-options.js';
import { type Job, modelOf, prepareJob, windowFor } from '../setup/prepare-job.js';
import { type Description, describeRun } from './agreement.js';
import type { Order, Word } from './orders.js';
import { openPart } from './part.js';

/** Rank 0 has the same to say. */
function keepQuiet(): void {}

interface Prepared {
  readonly job: Job;
  readonly planner: Planner;
  readonly evaluator: Evaluator;
  readonly part: RankBackend;
}

function planOf({ planner, evaluator }: Prepared, request: PlanRequest): Plan {
  if (request.kind === 'rounds')
    return planner.rounds(request.first, request.count, request.timesAll).plan.finish();
  if (request.kind === 'goal') return evaluator.goalPlan as Plan;
  return request.kind === 'evaluation' ? evaluator.plan : planner[request.kind]().finish();
}

async function obey(world: World, prepared: Prepared, order: Order): Promise<void> {
  const { job, planner, part } = prepared;
  if (order.kind === 'readSlots') await part.collectSlots(order.first, order.count);
  else if (order.kind === 'readCounters') await part.collectCounters();
  else if (order.kind === 'writeSlots') {
    const vectors = new Float32Array(order.count * job.parameters);
    await world.broadcast(0, vectors);
    part.writeSlots(order.first, vectors);
  } else if (order.kind === 'writeCounters') {
    const counters = part.readCounters();
    await world.broadcast(0, counters);
    part.writeCounters(counters);
  } else {
    if (order.kind === 'start') part.writeSlots(planner.modelSlot, job.startingWeights());
    await part.run(planOf(prepared, order as PlanRequest), order.kind === 'rounds' ? order.first : 0);
  }
}

/** The life of every rank but 0. It writes no file, and ends as rank 0 does. */
export async function follow(
  membership: Membership,
  config: TrainConfig,
  stopper: AbortController,
): Promise<TrainResult | undefined> {
  const { world, cores } = membership;
  const bytesBefore = world.bytesSent;
  let prepared: Prepared | undefined;
  let description: LocalResult<Description> | undefined;

  const prepare = async ({ seed, kept, threads }: Order & { kind: 'prepare' }): Promise<Description> => {
    const own = await prepareJob(withKept(config, kept), seed, keepQuiet, { signal: stopper.signal }, cores);
    const job = { ...own, window: windowFor(threads, own.parameters) };
    const planner = new Planner(job);
    const evaluator = new Evaluator(job, planner);
    prepared = { job, planner, evaluator, part: openPart(membership, job, planner, stopper, keepQuiet) };
    const prints = printsFor(job.data, []);
    await loadRows(job, prepared.part, prints);
    return describeRun(job, identityOf(job, await prints[0].finish()), prepared.part);
  };

  try {
    while (true) {
      const [word] = await world.gather<Word>('train', { bytesSent: world.bytesSent - bytesBefore });
      const order = word.order as Order;
      if (order.kind === 'prepare') description = await tryLocally(() => prepare(order));
      else if (order.kind === 'compare') await world.gather('train', description);
      else if (order.kind !== 'end') await world.abortOnError(() => obey(world, prepared as Prepared, order));
      else if (order.failure) throw new LocalSgdError(order.failure.code, order.failure.message);
      else if (!order.ending) return undefined;
      else {
        const { weights, ...rest } = order.ending;
        return { ...rest, model: modelOf((prepared as Prepared).job, weights) };
      }
    }
  } finally {
    prepared?.part.close();
  }
}
