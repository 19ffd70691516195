import type { Membership } from '../../cluster/mpi/join.js';
import { type LocalResult, tryLocally, type World } from '../../cluster/mpi/world.js';
import type { RankBackend } from '../../cluster/rank-backend.js';
import type { Relay } from '../../data/scan/row-passes.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Plan } from '../../plan/plan.js';
import type { Model } from '../../predict/model.js';
import { LocalSgdError } from '../../support/errors.js';
import { DataFingerprint } from '../persistence/checkpoint/data-fingerprint.js';
import { identityOf } from '../persistence/checkpoint/identity.js';
import type { TrainResult } from '../run.js';
import type { PlanRequest } from '../session/driver.js';
import { Evaluator } from '../session/evaluator.js';
import { type Job, modelOf } from '../session/job.js';
import { Planner } from '../session/planner.js';
import { loadRows } from '../setup/load-rows.js';
import { prepareJob } from '../setup/prepare-job.js';
import { withSavedDefaults } from '../setup/saved-defaults.js';
import { windowFor } from '../setup/window.js';
import { describeRun, type RunDescription } from './agreement.js';
import { openPart } from './rank-backend.js';
import { type Envelope, type RankRequest, relayedIn, type Shipment } from './requests.js';

/** Followers drop their warnings, since rank 0 reports the same ones. */
function keepQuiet(): void {}

interface FollowerState {
  readonly job: Job;
  readonly planner: Planner;
  readonly evaluator: Evaluator;
  readonly part: RankBackend;
}

function planOf({ planner, evaluator }: FollowerState, request: PlanRequest & { shipment?: Shipment }): Plan {
  if (request.shipment || request.kind === 'given') {
    const { plan, blocks } = request.shipment as Shipment;
    for (const { count, placement } of blocks.slice(planner.slots.blocks.length))
      planner.slots.addScratch(count, placement);
    return plan;
  }
  if (request.kind === 'rounds') {
    const outset = { round: request.first, memory: undefined, timesAll: request.timesAll };
    return planner.rounds(outset, request.count).plan.finish();
  }
  if (request.kind === 'goal') return evaluator.goalPlan as Plan;
  return request.kind === 'evaluation' ? evaluator.plan() : planner[request.kind]().finish();
}

async function serve(world: World, state: FollowerState, request: RankRequest): Promise<void> {
  const { job, planner, part } = state;
  if (request.kind === 'readSlots') await part.collectSlots(request.first, request.count);
  else if (request.kind === 'readCounters') await part.collectCounters();
  else if (request.kind === 'writeSlots') {
    const vectors = new Float32Array(request.count * job.parameters);
    await world.broadcast(0, vectors);
    part.writeSlots(request.first, vectors);
  } else if (request.kind === 'writeCounters') {
    const counters = part.readCounters();
    await world.broadcast(0, counters);
    part.writeCounters(counters);
  } else {
    if (request.kind === 'start') part.writeSlots(planner.modelSlot, job.startingWeights());
    await part.run(planOf(state, request as PlanRequest), request.kind === 'rounds' ? request.first : 0);
  }
}

/**
 * The loop of every rank but 0: it serves rank 0's requests, writes no file, and ends with rank 0's result or
 * error.
 */
export async function follow(
  membership: Membership,
  config: TrainConfig,
  stopper: AbortController,
): Promise<TrainResult | undefined> {
  const { world, cores } = membership;
  const bytesBefore = world.bytesSent;
  let state: FollowerState | undefined;
  let description: LocalResult<RunDescription> | undefined;
  /** A request that came while this rank expected a turn of a pass. It does the rest of that alone. */
  let early: RankRequest | undefined;

  const receive = (relayed?: Envelope['relayed']): Promise<Envelope[]> =>
    world.gather<Envelope>('train', { bytesSent: world.bytesSent - bytesBefore, relayed });
  const relay: Relay = {
    rank: world.rank,
    ranks: world.size,
    async pass(topic, turn, own) {
      if (early) return undefined;
      const envelopes = await receive({ topic, state: own });
      if (envelopes[0].order?.kind === 'relay') return relayedIn(envelopes[turn], topic);
      early = envelopes[0].order;
      if (early?.kind === 'end') throw new LocalSgdError('ABORTED', 'Rank 0 has ended.');
      return undefined;
    },
  };

  const prepare = async ({
    seed,
    savedDefaults,
    continuation,
    readsRows,
    windowRoom,
  }: RankRequest & { kind: 'prepare' }): Promise<RunDescription> => {
    const own = await prepareJob(
      withSavedDefaults(config, savedDefaults),
      seed,
      keepQuiet,
      { signal: stopper.signal, continuation, relay },
      cores,
    );
    const job = { ...own, window: windowFor(windowRoom, own.parameters) };
    const planner = new Planner(job, true);
    const evaluator = new Evaluator(job, planner);
    state = { job, planner, evaluator, part: openPart(membership, job, planner, stopper, keepQuiet) };
    const fingerprint = new DataFingerprint(job.data, readsRows);
    await loadRows(job, state.part, fingerprint);
    return describeRun(job, identityOf(job, await fingerprint.finish()), state.part);
  };

  try {
    while (true) {
      const request = early ?? ((await receive())[0].order as RankRequest);
      early = undefined;
      // This rank has failed, or has no such pass.
      if (request.kind === 'relay') continue;
      if (request.kind === 'prepare') description = await tryLocally(() => prepare(request));
      else if (request.kind === 'compare') await world.gather('train', description);
      else if (request.kind !== 'end')
        await world.abortOnError(() => serve(world, state as FollowerState, request));
      else if (request.failure) throw new LocalSgdError(request.failure.code, request.failure.message);
      else if (!request.result) return undefined;
      else {
        const { weights, ...rest } = request.result;
        return {
          ...rest,
          model: modelOf((state as FollowerState).job, weights, rest.summary.round) as Model,
        };
      }
    }
  } finally {
    state?.part.close();
  }
}
