// Random stages of every kind. Their slots and nodes are few, so that they often collide.
import fc from 'fast-check';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { ARITY, FUNCTIONS } from '../../dist/plan/functions.js';
import { byNode, byPosition, listed, NO_SLOT, NONE, SERVER, same } from '../../dist/plan/operands.js';
import { AGGREGATORS, PREMIXES } from '../../dist/plan/plan.js';
import { SGD } from '../support/plans.js';

export const NODES = 5;
export const SLOTS = 24;
/** So `slotPerNode` draws scalars too. */
export const SCALARS = SLOTS;
export const ROWS = 300;

const constant = fc.constant;
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const exactly = (count, item) => fc.array(item, { minLength: count, maxLength: count });
const node = fc.nat(NODES - 1);
const slot = fc.nat(SLOTS - 1);
const slots = fc.array(slot, { minLength: 1, maxLength: 4 });
const real = fc.integer({ min: 1, max: 99 }).map((value) => value / 1000);

const optimizer = record({
  kind: constant('sgd'),
  nesterov: fc.boolean(),
  ...Object.fromEntries(
    Object.keys(SGD)
      .filter((key) => typeof SGD[key] === 'number')
      .map((key) => [key, real]),
  ),
});

const cohort = fc.nat(NODES - 1).chain((count) =>
  record({
    count: constant(count),
    nodes: fc.oneof(
      fc.nat(NODES - Math.max(count, 1)).map(byPosition),
      fc.uniqueArray(node, { minLength: count, maxLength: count }).map(listed),
      exactly(count, node).map(listed),
    ),
  }),
);

function slotPerNode(count) {
  const first = fc.nat(SLOTS - NODES);
  const ascending = exactly(count, slot).map((list) => list.sort((a, b) => a - b));
  return fc.oneof(
    slot.map(same),
    first.map(byPosition),
    first.map(byNode),
    exactly(count, slot).map(listed),
    ascending.map(listed),
  );
}

const optional = (value, absent) => fc.oneof(constant(absent), value);

/** Chance alone would seldom make two operands equal, which is how a stage works in place. */
function sometimesEqual(stages, names, mayAdd = true) {
  const name = fc.constantFrom(...names);
  return fc
    .tuple(stages, fc.boolean(), name, name)
    .map(([stage, isEqual, to, from]) =>
      isEqual && stage[from] !== NONE && (mayAdd || stage[to] !== NONE)
        ? { ...stage, [to]: stage[from] }
        : stage,
    );
}

function weighted(name, rest) {
  return slots.chain((list) =>
    record({ [name]: constant(list), coefficients: exactly(list.length, real), ...rest }),
  );
}

const [firstRow, rowCount] = [fc.nat(9), fc.integer({ min: 1, max: ROWS - 9 })];
const scoring = record({ firstRow, rowCount, slots });

const PLACES = ['first', 'second', 'third'];
const fn = fc.constantFrom(...FUNCTIONS);
const word = fc.nat(2 ** 32 - 1);

/** `fieldsOf` gets the arbitrary for an operand of the stage's items. */
function perItem(fieldsOf, cohorts = fc.oneof({ arbitrary: cohort, weight: 4 }, constant(SERVER))) {
  return cohorts.chain((items) => {
    const operand = items === SERVER ? slot.map(same) : slotPerNode(items.count);
    return record({ cohort: constant(items), ...fieldsOf(operand) });
  });
}

const calculation = fn.chain((name) =>
  perItem((operand) => ({
    fn: constant(name),
    target: operand,
    ...Object.fromEntries(PLACES.map((place, i) => [place, i < ARITY[name] ? operand : constant(NONE)])),
  })),
);

const mapping = fc.tuple(fn, exactly(3, fc.constantFrom('Slot', 'Slot', 'Scalar'))).chain(([name, kinds]) =>
  perItem((operand) => ({
    fn: constant(name),
    target: operand,
    ...Object.fromEntries(
      ['Slot', 'Scalar'].flatMap((kind) =>
        PLACES.map((place, i) => [
          place + kind,
          i < ARITY[name] && kinds[i] === kind ? operand : constant(NONE),
        ]),
      ),
    ),
  })),
);

const FIELDS = {
  round: record({}),
  clock: record({}),
  train: sometimesEqual(
    cohort.chain((nodes) =>
      record({
        cohort: constant(nodes),
        steps: fc.oneof(fc.nat(2).map(same), exactly(nodes.count, fc.nat(2)).map(listed)),
        from: optional(slotPerNode(nodes.count), NONE),
        weights: slotPerNode(nodes.count),
        firstMoment: optional(slotPerNode(nodes.count), NONE),
        secondMoment: optional(slotPerNode(nodes.count), NONE),
        correction: optional(slotPerNode(nodes.count), NONE),
        anchor: optional(slotPerNode(nodes.count), NONE),
        loss: optional(slotPerNode(nodes.count), NONE),
        undone: optional(slotPerNode(nodes.count), NONE),
        batchSize: fc.integer({ min: 2, max: 5 }),
        resetsState: fc.boolean(),
        undoesFaults: fc.boolean(),
        proximal: real,
        optimizer,
      }),
    ),
    ['from', 'weights', 'firstMoment', 'secondMoment', 'correction', 'anchor', 'loss', 'undone'],
  ),
  combine: record({ combinations: fc.array(weighted('sources', { targets: slots }), { maxLength: 3 }) }),
  score: scoring,
  scorePieces: scoring,
  scoreRanges: slots.chain((list) =>
    record({
      slots: constant(list),
      firstRows: exactly(list.length, firstRow),
      rowCounts: exactly(list.length, rowCount),
    }),
  ),
  predict: record({ firstRow, rowCount, weights: slot, outputs: constant(1) }),
  spread: weighted('slots', { centre: slot }),
  step: record({
    weights: fc.nat(5),
    gradient: fc.nat(5),
    firstMoment: optional(fc.nat(5), NO_SLOT),
    secondMoment: optional(fc.nat(5), NO_SLOT),
    optimizer,
  }),
  compress: sometimesEqual(
    cohort.chain((nodes) =>
      record({
        cohort: constant(nodes),
        sources: slotPerNode(nodes.count),
        targets: slotPerNode(nodes.count),
        compressor: record({
          kind: fc.constantFrom('fp16', 'qsgd', 'topk'),
          amount: fc.integer({ min: 1, max: 3 }),
          divisor: real.map((value) => 1 + value),
        }),
        round: fc.nat(99),
      }),
    ),
    ['sources', 'targets'],
  ),
  reserve: record({ slots: fc.nat(SLOTS), scalars: fc.nat(SCALARS) }),
  assign: record({ first: fc.nat(SCALARS - 3), values: fc.array(real, { maxLength: 3 }) }),
  calculate: sometimesEqual(calculation, ['target', ...PLACES], false),
  reduce: record({
    operation: fc.constantFrom('sum', 'min', 'max'),
    reductions: fc.array(weighted('sources', { target: slot }), { maxLength: 3 }),
  }),
  map: sometimesEqual(mapping, ['target', 'firstSlot', 'secondSlot', 'firstScalar'], false),
  dot: perItem((operand) => ({ first: operand, second: operand, target: operand })),
  fill: record({ target: slot, values: exactly(2, real) }),
  noise: perItem((operand) => ({
    distribution: fc.constantFrom('normal', 'uniform'),
    key: record({ low: word, high: word }),
    target: operand,
  })),
  loss: perItem((operand) => ({ weights: operand, target: operand }), cohort),
  gradient: sometimesEqual(
    perItem(
      (operand) => ({
        weights: operand,
        target: operand,
        loss: optional(operand, NONE),
        batchSize: fc.integer({ min: 1, max: 20 }),
        advances: fc.boolean(),
      }),
      cohort,
    ),
    ['weights', 'target', 'loss'],
  ),
  aggregate: record({ target: slot, count: fc.nat(9) }),
  offer: record({ updates: fc.array(record({ node, slot, coefficient: real }), { maxLength: 3 }) }),
  claim: perItem((operand) => ({ targets: operand })),
  label: record({ round: fc.nat(99) }),
  secretNoise: record({ key: exactly(32, fc.nat(255)).map((bytes) => Buffer.from(bytes)), target: slot }),
  robust: slots.chain((list) =>
    record({
      rule: fc.constantFrom(...AGGREGATORS),
      amount: fc.integer({ min: 1, max: 3 }),
      premix: fc.constantFrom(...PREMIXES),
      premixAmount: fc.integer({ min: 1, max: 3 }),
      target: slot,
      start: optional(slot, NO_SLOT),
      sources: constant(list),
      coefficients: exactly(list.length, real),
      absences: optional(constant(list), []),
      tallies: optional(constant(list.map((_, at) => at)), []),
    }),
  ),
};

/** For each kind, random stages in the form in which they are decoded. */
export const ARBITRARY = Object.fromEntries(
  Object.entries(FIELDS).map(([kind, fields]) => [kind, fields.map((values) => ({ kind, ...values }))]),
);

export function planOf(stages) {
  const plan = new PlanBuilder();
  for (const stage of stages) plan.add(stage);
  return plan.finish();
}
