// Turns a plan of the whole run into one rank's schedule: its own stages, cut where vectors cross ranks.
// Every rank reads the same plan, so a send and its receive match without any negotiation.

import { Mode } from '../../plan/operands.js';
import type { Plan } from '../../plan/plan.js';
import { PlanReader } from '../../plan/reader.js';
import { mapSlots, readOnlySlots } from '../../plan/rewrite.js';
import { type Stage, unhandled } from '../../plan/stages.js';
import { schedulePredict, scheduleScore, scheduleSpread } from './measures.js';
import { scheduleCompress, scheduleOnNodes } from './node-stages.js';
import { scheduleScoreRanges } from './range-scores.js';
import { type RankContext, type RankSchedule, scheduleReplication, scheduleStage } from './rank-schedule.js';
import { scheduleRobust } from './robust.js';
import { scheduleCombine } from './sums.js';

function scheduleRound(schedule: RankSchedule, firstRound: number): void {
  schedule.blocks.beginRound(firstRound + schedule.rounds++);
  schedule.slots.beginRound();
  schedule.tasks.push((runner) => runner.beginRound());
}

/** Only rank 0 reads its clock, since it is the one that reports times. */
function scheduleClock({ rank, tasks, resultMergers }: RankSchedule): void {
  if (rank === 0) tasks.push((runner) => runner.clock());
  resultMergers.push((nextResultOf) => [nextResultOf(0)]);
}

/** Runs a stage on every rank, once its inputs are there. Every rank must keep the slots that it writes. */
function scheduleEverywhere(schedule: RankSchedule, stage: Stage): void {
  const inputs = readOnlySlots(stage);
  const localInputs = scheduleReplication(schedule, inputs);
  scheduleStage(
    schedule,
    mapSlots(stage, (slot) => localInputs[inputs.indexOf(slot)] ?? schedule.slots.localOf(slot)),
  );
}

export function translate(context: RankContext, plan: Plan, firstRound: number): RankSchedule {
  const schedule: RankSchedule = {
    ...context,
    rounds: 0,
    scalars: 0,
    tasks: [],
    resultMergers: [],
    compressed: new Map(),
  };
  for (const reader = new PlanReader(plan); !reader.done; ) {
    const stage = reader.next();
    if (stage.kind !== 'combine') schedule.receiveGroup = undefined;
    switch (stage.kind) {
      case 'round':
        scheduleRound(schedule, firstRound);
        break;
      case 'clock':
        scheduleClock(schedule);
        break;
      case 'reserve':
        schedule.slots.follow();
        schedule.scalars = stage.scalars;
        break;
      case 'assign':
      case 'calculate':
      case 'reduce':
        scheduleStage(schedule, stage);
        break;
      case 'map':
      case 'dot':
      case 'noise':
        if (stage.cohort.nodes.mode === Mode.none) scheduleEverywhere(schedule, stage);
        else scheduleOnNodes(schedule, stage);
        break;
      case 'train':
      case 'loss':
      case 'gradient':
      case 'claim':
        scheduleOnNodes(schedule, stage);
        break;
      case 'compress':
        scheduleCompress(schedule, stage);
        break;
      case 'combine':
        scheduleCombine(schedule, stage);
        break;
      case 'step':
      case 'fill':
      case 'secretNoise':
        scheduleEverywhere(schedule, stage);
        break;
      case 'robust':
        scheduleRobust(schedule, stage);
        break;
      case 'score':
        scheduleScore(schedule, stage);
        break;
      case 'scoreRanges':
        scheduleScoreRanges(schedule, stage);
        break;
      case 'predict':
        schedulePredict(schedule, stage);
        break;
      case 'spread':
        scheduleSpread(schedule, stage);
        break;
      case 'scorePieces':
      case 'aggregate':
      case 'offer':
      case 'label':
        throw new TypeError(`A plan has the stage ${stage.kind}, which cannot be spread over ranks.`);
      default:
        unhandled(stage);
    }
  }
  return schedule;
}
