// The engine declares each stage's reads and writes again in C++. These tests hold it to the table.
import test from 'ava';
import fc from 'fast-check';
import { byNode, byPosition, listed, NONE, nodeAt, SERVER, same } from '../../dist/plan/operands.js';
import { mapSlots, selectNodes } from '../../dist/plan/rewrite.js';
import { STAGES } from '../../dist/plan/stages.js';
import { backendOf, ENGINES } from '../support/engines.js';
import { indices } from '../support/numbers.js';
import { FIRST_NODE, layer, SGD, training, withBackend } from '../support/plans.js';
import { ARBITRARY, NODES, planOf, ROWS, SCALARS, SLOTS } from './arbitraries.js';

const NATIVE = ENGINES.find((engine) => engine !== 'js');
const IS_CPU = backendOf(NATIVE) === 'cpu';
const SERIAL = ['reserve', 'assign', 'reduce', 'fill'];
const PER_ITEM = ['calculate', 'map', 'dot', 'noise', 'loss', 'gradient'];
const NOT_IN_ENGINE = [
  'aggregate',
  'claim',
  'offer',
  'label',
  ...(IS_CPU ? [] : ['scorePieces', ...SERIAL, ...PER_ITEM]),
];
const ENGINE_KINDS = Object.keys(STAGES).filter((kind) => !NOT_IN_ENGINE.includes(kind));
/** Its slots are 48 floats long. That is no power of two, so finding a slot by its address has to round. */
const PROBLEM = {
  shape: { layers: [layer(40, 1)], loss: 'squared' },
  rows: indices(ROWS).map(() => ({ x: new Float32Array(40), y: [0] })),
  shards: indices(NODES).flatMap((node) => [10 * node, 10]),
  slotCount: SLOTS,
  scalarCount: SCALARS,
};
const [TWICE, SHARED, ROLES] = [
  /a node twice/,
  /another of its items uses/,
  /one (slot|scalar) in two roles/,
];

/** Splits a stage into stages of one item each. */
function itemsOf(stage) {
  if (stage.cohort) return indices(stage.cohort.count).map((position) => selectNodes(stage, [position]));
  return stage.combinations?.map((each) => ({ ...stage, combinations: [each] })) ?? [stage];
}

/** Returns the errors that a stage deserves by the table, from comparing every two uses of a slot or a scalar. */
function conflictsIn(stage) {
  const nodes = indices(stage.cohort?.count ?? 0).map((position) => nodeAt(stage.cohort, position));
  if (new Set(nodes).size < nodes.length) return [TWICE];
  const uses = [];
  for (const [item, part] of itemsOf(stage).entries()) {
    mapSlots(part, (slot, use) => uses.push({ item, slot, ...use }));
    for (const [name, { holdsScalars, use }] of Object.entries(STAGES[stage.kind].fields))
      if (holdsScalars && part[name].list) uses.push({ item, slot: `scalar ${part[name].list[0]}`, ...use });
  }
  return uses.flatMap((a, index) =>
    uses.slice(0, index).flatMap((b) => {
      if (a.slot !== b.slot || (a.access === 'read' && b.access === 'read')) return [];
      if (a.item !== b.item) return [SHARED];
      return a.inPlace && b.inPlace ? [] : [ROLES];
    }),
  );
}

for (const kind of ENGINE_KINDS) {
  test(`the engine refuses just those ${kind} stages that conflict by the table`, async (t) => {
    const seen = { ran: 0, refused: 0 };
    // One backend serves all, so that marks left by earlier stages would show.
    await withBackend(NATIVE, PROBLEM, async (backend) => {
      const property = fc.asyncProperty(ARBITRARY[kind], async (drawn) => {
        const stage =
          IS_CPU || kind !== 'train' ? drawn : { ...drawn, anchor: NONE, loss: NONE, undone: NONE };
        const conflicts = conflictsIn(stage);
        const { results, message } = await backend.run(planOf([stage])).catch((problem) => problem);
        seen[results ? 'ran' : 'refused']++;
        if (conflicts.length === 0) return results?.length === STAGES[kind].resultCount(stage);
        return conflicts.some((conflict) => conflict.test(message));
      });
      await fc.assert(property, { seed: 6, numRuns: kind === 'train' ? 4000 : 800 });
    });
    const writes = ['train', 'combine', 'step', 'compress', 'robust', ...PER_ITEM].includes(kind);
    t.true(seen.ran > 100 && (!writes || seen.refused > 100), JSON.stringify(seen));
  });
}

const BOTH = { count: 2, nodes: byPosition(0) };
const FP16 = { kind: 'fp16', amount: 1, divisor: 1 };

function combining(...combinations) {
  return (plan) => {
    plan.combineStage();
    for (const [sources, targets] of combinations)
      plan.combine(
        sources,
        sources.map(() => 1),
        targets,
      );
  };
}

test('working in place and sharing reads are allowed', async (t) => {
  await withBackend(NATIVE, PROBLEM, async (_, run) => {
    for (const write of [
      (plan) => plan.train(BOTH, training({ from: byNode(0), weights: listed([0, 1]) })),
      (plan) => plan.train(BOTH, training({ from: same(5), weights: byNode(0), correction: same(5) })),
      (plan) => plan.compress(BOTH, byNode(0), byNode(0), FP16, 0),
      combining(
        [
          [0, 1, 4],
          [0, 1],
        ],
        [[2, 4], [2]],
      ),
    ])
      await t.notThrowsAsync(run(write));
  });
});

test('each kind of conflict is refused by name', async (t) => {
  await withBackend(NATIVE, PROBLEM, async (_, run) => {
    for (const [message, write] of [
      [
        TWICE,
        (plan) => plan.train({ count: 3, nodes: listed([1, 0, 1]) }, training({ weights: byPosition(0) })),
      ],
      [SHARED, (plan) => plan.train(BOTH, training({ weights: same(0) }))],
      [SHARED, (plan) => plan.train(BOTH, training({ from: byNode(1), weights: byNode(0) }))],
      [SHARED, (plan) => plan.compress(BOTH, listed([1, 0]), byNode(0), FP16, 0)],
      [SHARED, combining([[0], [1]], [[1], [2]])],
      [ROLES, (plan) => plan.train(FIRST_NODE, training({ weights: same(0), firstMoment: same(0) }))],
      [ROLES, (plan) => plan.step(0, 0, [], SGD)],
    ])
      await t.throwsAsync(run(write), { message });
  });
});

if (IS_CPU) {
  test('a stage on scalars that leaves the store or the table is refused', async (t) => {
    const calculation = {
      kind: 'calculate',
      cohort: SERVER,
      fn: 'copy',
      target: same(0),
      first: same(1),
      second: NONE,
      third: NONE,
    };
    const mapping = {
      ...{ kind: 'map', cohort: BOTH, fn: 'copy', target: byNode(0), firstSlot: same(5), firstScalar: NONE },
      ...{ secondSlot: NONE, secondScalar: NONE, thirdSlot: NONE, thirdScalar: NONE },
    };
    const reduction = (source, target) => [{ sources: [source], coefficients: [1], target }];
    const gradient = { weights: same(5), target: byNode(0), loss: NONE, batchSize: 1, advances: true };
    await withBackend(NATIVE, PROBLEM, async (_, run) => {
      for (const [message, write] of [
        [/no such scalar/, (plan) => plan.assign(SCALARS - 1, [1, 2])],
        [/no such scalar/, (plan) => plan.add({ ...calculation, first: same(SCALARS) })],
        [/no such scalar/, (plan) => plan.add({ ...calculation, target: NONE })],
        [/no such scalar/, (plan) => plan.reduce('sum', reduction(-1, 0))],
        [/no such scalar/, (plan) => plan.reduce('sum', reduction(0, SCALARS))],
        [/no such scalar/, (plan) => plan.loss(BOTH, same(0), byNode(SCALARS - 1))],
        [/no such scalar/, (plan) => plan.train(FIRST_NODE, training({ loss: same(SCALARS) }))],
        [/out of range/, (plan) => plan.train(FIRST_NODE, training({ anchor: same(SLOTS) }))],
        [/out of range/, (plan) => plan.dot(SERVER, same(0), same(SLOTS), same(0))],
        [/wrong arguments/, (plan) => plan.add({ ...calculation, fn: 'add' })],
        [/wrong arguments/, (plan) => plan.add({ ...mapping, firstScalar: same(0) })],
        [/wrong arguments/, (plan) => plan.add({ ...mapping, secondSlot: same(6) })],
        [/negative/, (plan) => plan.add({ ...mapping, fn: 'cube' })],
        [/negative/, (plan) => plan.reserve(-1, 0)],
        [/server is no node/, (plan) => plan.add({ ...calculation, first: byNode(0) })],
        [/must name its nodes/, (plan) => plan.loss(SERVER, same(0), same(0))],
        [/each tensor/, (plan) => plan.fill(0, [1])],
        [/no rows/, (plan) => plan.gradient(BOTH, { ...gradient, batchSize: 0 })],
        [/writes a scalar/, (plan) => plan.gradient(BOTH, { ...gradient, loss: same(0) })],
        [ROLES, (plan) => plan.train(FIRST_NODE, training({ anchor: same(0) }))],
      ])
        await t.throwsAsync(run(write), { message });
    });
  });

  test('the check still holds after so many items that it clears its marks', async (t) => {
    await withBackend(NATIVE, PROBLEM, async (_, run) => {
      // A stage's serial numbers are used up even if it is refused at its second item, which keeps this quick.
      const refused = (plan) => {
        combining([[0], [1]], [[1], [2]])(plan);
        for (let item = 0; item < 2 ** 19; item++) plan.combine([], [], []);
      };
      for (let stage = 0; stage < 10; stage++) {
        await t.throwsAsync(run(refused), { message: SHARED });
        await t.notThrowsAsync(run(combining([[1], [1]], [[0], [0]])));
      }
    });
  });
}
