// Turns a plan of the whole run into one rank's steps: its own stages, cut where vectors cross ranks.
// Every rank reads the same plan, so a send and its receive need no word between them.

import { NO_SLOT, Opcode, type Plan } from '../../plan/plan.js';
import { PlanReader } from '../../plan/reader.js';
import { scriptScoring, scriptSpread } from './measures.js';
import { scriptCompressing, scriptTraining } from './node-stages.js';
import { type Script, type Site, scriptSharing } from './rank-schedule.js';
import { type Combination, scriptSums } from './sums.js';

function slotsIn(reader: PlanReader): number[] {
  return reader.list((slot) => slot);
}

function weightedSlotsIn(reader: PlanReader): [slots: number[], coefficients: number[]] {
  const slots = slotsIn(reader);
  return [slots, slots.map(() => reader.number())];
}

function combinationsIn(reader: PlanReader): Combination[] {
  return Array.from({ length: reader.word() }, () => {
    const [sources, coefficients] = weightedSlotsIn(reader);
    return { sources, coefficients, targets: slotsIn(reader) };
  });
}

/** Every rank keeps the server's state, so each takes the step. */
function scriptStep(script: Script, reader: PlanReader): void {
  const [weights, gradient, ...moments] = [reader.word(), reader.word(), reader.word(), reader.word()];
  const optimizer = reader.optimizer();
  const [shared] = scriptSharing(script, [gradient]);
  const [local, ...localMoments] = [weights, ...moments.filter((slot) => slot !== NO_SLOT)].map((slot) =>
    script.slots.localOf(slot),
  );
  script.steps.push(({ plan }) => plan.step(local, shared, localMoments, optimizer));
}

/** Times are those of rank 0, which reports them. */
function scriptClock({ rank, steps, tallies }: Script): void {
  if (rank === 0) steps.push((runner) => runner.clock());
  tallies.push((take) => [take(0)]);
}

export function translate(site: Site, plan: Plan, firstRound: number): Script & { rounds: number } {
  const script = { ...site, steps: [], tallies: [], packings: new Map() } as Script;
  const reader = new PlanReader(plan);
  let rounds = 0;
  while (!reader.done) {
    const opcode = reader.word();
    if (opcode !== Opcode.combine) script.series = undefined;
    if (opcode === Opcode.round) {
      site.blocks.beginRound(firstRound + rounds++);
      site.slots.beginRound();
      script.steps.push((runner) => runner.beginRound());
    } else if (opcode === Opcode.train) {
      const cohort = reader.cohort();
      scriptTraining(script, cohort, reader.training(cohort.count));
    } else if (opcode === Opcode.compress) {
      const cohort = reader.cohort();
      const [sources, targets] = [reader.operand(cohort.count), reader.operand(cohort.count)];
      scriptCompressing(script, {
        cohort,
        sources,
        targets,
        compressor: reader.compressor(),
        round: reader.word(),
      });
    } else if (opcode === Opcode.combine) scriptSums(script, combinationsIn(reader));
    else if (opcode === Opcode.step) scriptStep(script, reader);
    else if (opcode === Opcode.clock) scriptClock(script);
    else if (opcode === Opcode.score) scriptScoring(script, reader.word(), reader.word(), slotsIn(reader));
    else if (opcode === Opcode.spread) scriptSpread(script, reader.word(), ...weightedSlotsIn(reader));
    else throw new TypeError(`A plan has the stage ${opcode}, which cannot be spread over ranks.`);
  }
  return { ...script, rounds };
}
