// The table of stages, and what follows from it.
import test from 'ava';
import fc from 'fast-check';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { record } from '../../dist/plan/fields.js';
import { byNode, byPosition, listed, NO_SLOT, NONE, SERVER, same } from '../../dist/plan/operands.js';
import { PlanReader } from '../../dist/plan/reader.js';
import {
  mapSlots,
  readOnlySlots,
  selectNodes,
  writtenOperands,
  writtenScalars,
} from '../../dist/plan/rewrite.js';
import { STAGES } from '../../dist/plan/stages.js';
import { WireReader, WireWriter } from '../../dist/plan/wire.js';
import { SGD, training } from '../support/plans.js';
import { ARBITRARY, planOf } from './arbitraries.js';

const anyStage = fc.oneof(...Object.values(ARBITRARY));
const anyStages = fc.array(anyStage, { maxLength: 30, size: 'max' });

/** Turns views and lazy lists into arrays, so that stages can be compared. */
function plain(value) {
  if (typeof value !== 'object') return value;
  if (Symbol.iterator in value) return Array.from(value, plain);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, plain(each)]));
}

function stagesOf(plan) {
  const stages = [];
  for (const reader = new PlanReader(plan); !reader.done; ) stages.push(reader.next());
  return stages;
}

test('each stage is listed under its kind, has an opcode of its own, and is among the random ones', (t) => {
  const all = Object.values(STAGES);
  t.deepEqual(
    all.map(({ kind }) => kind),
    Object.keys(STAGES),
  );
  t.is(new Set(all.map(({ opcode }) => opcode)).size, all.length);
  t.deepEqual(Object.keys(ARBITRARY).sort(), Object.keys(STAGES).sort());
});

test('every stage is decoded as it was written', (t) => {
  const property = fc.property(anyStages, (stages) =>
    t.deepEqual(plain(stagesOf(planOf(stages))), plain(stages)),
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('the stages that are written and read by hand follow their fields', (t) => {
  const property = fc.property(anyStage, ({ kind, ...values }) => {
    const derived = record(STAGES[kind].fields);
    const [byEntry, byFields] = [STAGES[kind], derived].map((field) => {
      const output = new WireWriter();
      field.write(output, values);
      return output.finish();
    });
    t.deepEqual(byEntry, byFields);
    t.deepEqual(plain(derived.read(new WireReader(byEntry))), plain(values));
  });
  fc.assert(property, { seed: 2, numRuns: 600 });
});

const PLACES = ['first', 'second', 'third'];
const isGiven = (operand) => operand !== NONE;

const BY_METHOD = {
  round: (plan) => plan.round(),
  clock: (plan) => plan.clock(),
  train: (plan, stage) => plan.train(stage.cohort, stage),
  combine(plan, { combinations }) {
    plan.combineStage();
    for (const { sources, coefficients, targets } of combinations)
      plan.combine(sources, coefficients, targets);
  },
  score: (plan, { firstRow, rowCount, slots }) => plan.score(firstRow, rowCount, slots),
  scorePieces: (plan, { firstRow, rowCount, slots }) => plan.scorePieces(firstRow, rowCount, slots),
  scoreRanges: (plan, { firstRows, rowCounts, slots }) => plan.scoreRanges(firstRows, rowCounts, slots),
  predict: (plan, { firstRow, rowCount, weights, outputs }) =>
    plan.predict(firstRow, rowCount, weights, outputs),
  spread: (plan, { centre, slots, coefficients }) => plan.spread(centre, slots, coefficients),
  step: (plan, { weights, gradient, firstMoment, secondMoment, optimizer }) =>
    plan.step(weights, gradient, [firstMoment, secondMoment], optimizer),
  compress: (plan, { cohort, sources, targets, compressor, round }) =>
    plan.compress(cohort, sources, targets, compressor, round),
  reserve: (plan, { slots, scalars }) => plan.reserve(slots, scalars),
  assign: (plan, { first, values }) => plan.assign(first, values),
  calculate: (plan, { cohort, fn, target, first, second, third }) =>
    plan.calculate(cohort, fn, target, [first, second, third].filter(isGiven)),
  reduce: (plan, { operation, reductions }) => plan.reduce(operation, reductions),
  map(plan, stage) {
    const args = PLACES.flatMap((place) => [
      { isScalar: false, at: stage[`${place}Slot`] },
      { isScalar: true, at: stage[`${place}Scalar`] },
    ]);
    plan.map(
      stage.cohort,
      stage.fn,
      stage.target,
      args.filter(({ at }) => isGiven(at)),
    );
  },
  dot: (plan, { cohort, first, second, target }) => plan.dot(cohort, first, second, target),
  fill: (plan, { target, values }) => plan.fill(target, values),
  noise: (plan, { cohort, distribution, key, target }) => plan.noise(cohort, distribution, key, target),
  claim: (plan, { cohort, targets }) => plan.claim(cohort, targets),
  loss: (plan, { cohort, weights, target }) => plan.loss(cohort, weights, target),
  gradient: (plan, stage) => plan.gradient(stage.cohort, stage),
  aggregate: (plan, { target, count }) => plan.aggregate(target, count),
  offer: (plan, { updates }) => plan.offer(updates),
  label: (plan, { round }) => plan.label(round),
  secretNoise: (plan, { key, target }) => plan.secretNoise(key, target),
  robust: (plan, stage) => plan.robust(stage),
};

test("the builder's methods write what the table does, and number the results", (t) => {
  const property = fc.property(anyStages, (stages) => {
    const plan = new PlanBuilder();
    let results = 0;
    for (const stage of stages) {
      const count = STAGES[stage.kind].resultCount(stage);
      t.is(BY_METHOD[stage.kind](plan, stage), count > 0 ? results : undefined);
      results += count;
    }
    t.deepEqual(plan.finish(), planOf(stages));
  });
  fc.assert(property, { seed: 3, numRuns: 100 });
});

test('the stages that a reader passes over are a plan of their own', (t) => {
  const property = fc.property(anyStages, (stages) => {
    const reader = new PlanReader(planOf(stages));
    const found = [];
    while (!reader.done) {
      const passed = stagesOf(reader.takeWhile((kind) => kind !== 'label'));
      t.false(passed.some(({ kind }) => kind === 'label'));
      found.push(...passed, ...(reader.done ? [] : [reader.next()]));
    }
    t.deepEqual(plain(found), plain(stages));
  });
  fc.assert(property, { seed: 4, numRuns: 100 });
});

test('a train stage may leave out its anchor and its scalars, and a function no argument', (t) => {
  const cohort = { count: 1, nodes: byPosition(0) };
  const plan = new PlanBuilder();
  plan.train(cohort, training({ anchor: undefined, loss: undefined, undone: undefined }));
  t.deepEqual(plan.finish(), planOf([{ kind: 'train', cohort, ...training() }]));
  t.throws(() => plan.calculate(SERVER, 'add', same(0), [same(1)]), { message: /add 1 of its 2 arguments/ });
});

test('an unknown opcode is refused', (t) => {
  t.throws(() => stagesOf({ words: Int32Array.of(0, 63), numbers: new Float64Array() }), {
    message: /unknown stage 63/,
  });
});

test("some of a stage's nodes can be picked out and moved to other slots", (t) => {
  const operands = {
    steps: listed([7, 8, 9]),
    from: same(0),
    weights: byNode(10),
    firstMoment: byPosition(20),
    loss: byNode(30),
  };
  const stage = { kind: 'train', cohort: { count: 3, nodes: listed([4, 2, 6]) }, ...training(operands) };
  t.deepEqual(writtenOperands(stage), [operands.weights, operands.firstMoment]);
  t.deepEqual(writtenScalars(stage), [operands.loss]);
  t.deepEqual(
    mapSlots(selectNodes(stage, [0, 2]), (slot) => 100 + slot),
    {
      ...stage,
      cohort: { count: 2, nodes: listed([4, 6]) },
      steps: listed([7, 9]),
      from: listed([100, 100]),
      weights: listed([114, 116]),
      firstMoment: listed([120, 122]),
      secondMoment: NONE,
      loss: listed([34, 36]),
    },
  );
  const dot = { kind: 'dot', cohort: SERVER, first: same(1), second: same(2), target: same(3) };
  t.deepEqual(
    mapSlots(selectNodes(dot, [0]), (slot) => 100 + slot),
    { ...dot, first: listed([101]), second: listed([102]), target: listed([3]) },
  );
  const step = {
    kind: 'step',
    weights: 1,
    gradient: 2,
    firstMoment: 3,
    secondMoment: NO_SLOT,
    optimizer: SGD,
  };
  t.deepEqual(readOnlySlots(step), [2]);
  t.deepEqual(
    mapSlots(step, (slot) => 2 * slot),
    { ...step, weights: 2, gradient: 4, firstMoment: 6 },
  );
});
