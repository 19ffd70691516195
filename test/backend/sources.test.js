// Rows that the engine encodes itself, from sources whose cells it may not trust.
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { SourceFile } from '../../dist/data/mapped/source-file.js';
import { CELL_ARRAYS, CELL_TYPES } from '../../dist/data/rows/cell-types.js';
import { range } from '../../dist/support/numbers.js';
import { scratch } from '../support/command.js';
import { addon, openBackend } from '../support/engines.js';
import { indices, randomFloats, randomSource } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, modelShape, runnerOf, training } from '../support/plans.js';

const ROWS = 150;

/** Trains on all rows, in the reverse of their source's order, and gives the weights and a score. */
async function trained(engine, inputs, more, features) {
  const shape = modelShape({ layers: [layer(inputs, 3)], loss: 'softmax' });
  const keys = { shuffleKey: KEY, compressionKey: KEY, noiseKey: KEY };
  const spec = {
    shape,
    errorScales: Float64Array.of(1, 1, 1),
    rowCount: ROWS,
    slotCount: 1,
    shards: Int32Array.of(0, ROWS),
    ...keys,
    ...more,
  };
  const backend = openBackend(engine, spec);
  try {
    backend.writeRows(
      0,
      features ?? range(ROWS).reverse(),
      Float32Array.from(range(ROWS), (row) => row % 3),
    );
    backend.writeSlots(0, randomFloats(randomSource(1), shape.parameters.count, 0.01));
    more.beforeTraining?.();
    const { results } = await runnerOf(backend)((plan) => {
      for (const batchSize of [7, 100, 100]) plan.train(FIRST_NODE, training({ batchSize }));
      plan.score(0, ROWS, [0]);
    });
    return [backend.readSlots(0, 1), results];
  } finally {
    backend.close();
  }
}

const listing = (source, files = []) => ({ listed: () => ({ sources: [source], files }) });

/** Its last cell is a category, which comes first among the inputs. */
function denseCase(next, type, numbers, { mean, scale, hasGaps }) {
  const width = numbers + 2;
  const cells = CELL_ARRAYS[type].from({ length: ROWS * width }, (_, at) => {
    if (at % width === width - 1) return at % 5;
    return hasGaps && at % 11 === 0 ? Number.NaN : next() > 0 ? 0 : 200 * Math.abs(next());
  });
  const each = (valueAt) => Float64Array.from({ length: numbers }, valueAt);
  const source = {
    ...{
      rowCount: ROWS,
      type: CELL_TYPES.indexOf(type),
      width,
      hasGaps,
      cells: [new Uint8Array(cells.buffer)],
    },
    ...{
      offsets: range(numbers, 1),
      inputs: range(numbers, 3),
      fills: each(next),
      means: each(mean),
      scales: each(scale),
    },
    oneHots: [
      {
        offset: width - 1,
        input: 0,
        count: 3,
        cells: Float64Array.of(4, -0, 2),
        categories: Int32Array.of(0, 2, 1),
      },
    ],
  };
  const rows = indices(ROWS).flatMap((row) => {
    const own = cells.subarray((ROWS - 1 - row) * width, (ROWS - row) * width);
    const scaled = indices(numbers).map(
      (c) => ((Number.isNaN(own[c + 1]) ? source.fills[c] : own[c + 1]) - source.means[c]) / source.scales[c],
    );
    return [...[4, 2, 0].map((cell) => Number(own[width - 1] === cell)), ...scaled];
  });
  return { source, features: Float32Array.from(rows) };
}

function sparseSource(indexAt) {
  const [length, each] = [ROWS * 21, 21];
  return {
    rowCount: ROWS,
    firstIndex: 1,
    starts: Float64Array.from(range(ROWS + 1), (row) => row * each),
    indices: [new Uint8Array(range(length).map((at) => indexAt(at % each)).buffer)],
    cells: [new Uint8Array(new Float32Array(length).fill(0.5).buffer)],
  };
}

for (const engine of addon.instructionSets) {
  test(`${engine}: listed rows train and score with the bits of written ones`, async (t) => {
    const next = randomSource(4);
    const scalings = [
      { mean: () => 0, scale: () => 1 },
      { mean: () => 0, scale: () => 255 },
      { mean: next, scale: () => 50 + 49 * next() },
      { mean: () => 0, scale: (_, c) => (c === 1 ? 1e200 : c === 2 ? 1e42 : 77) },
    ];
    for (const type of CELL_TYPES)
      for (const numbers of [1, 7, 16, 70, 1100])
        for (const [index, scaling] of scalings.entries()) {
          const { source, features } = denseCase(next, type, numbers, {
            ...scaling,
            hasGaps: type !== 'u1' && (index + numbers) % 3 === 0,
          });
          for (const skipsZeros of [false, true])
            t.deepEqual(
              await trained(engine, numbers + 3, { skipsZeros, ...listing(source) }),
              await trained(engine, numbers + 3, { skipsZeros }, features),
              `${numbers} of ${type}, scaling ${index}`,
            );
        }
  });

  test(`${engine}: a sparse index outside the model is left out, whatever it is`, async (t) => {
    const run = (stray) =>
      trained(engine, 30, {
        nonZeros: ROWS * 21,
        ...listing(sparseSource((at) => (at % 9 === 4 ? stray : at + 1))),
      });
    const expected = await run(31);
    for (const stray of [0, -1, 2 ** 31 - 1, -(2 ** 31)]) t.deepEqual(await run(stray), expected);
    t.notDeepEqual(await run(30), expected);
  });
}

test('a source that does not hold together is refused', async (t) => {
  const { source } = denseCase(randomSource(1), 'f4', 5, { mean: () => 0, scale: () => 1 });
  const [oneHot] = source.oneHots;
  const sparse = sparseSource((at) => at + 1);
  for (const [changed, message, more] of [
    [{ ...source, rowCount: ROWS + 1 }, /too few cells/],
    [{ ...source, rowCount: ROWS - 1 }, /a listed row is out of range/],
    [{ ...source, type: 3 }, /unknown cells/],
    [{ ...source, offsets: range(5, 3) }, /an offset is out of range/],
    [{ ...source, inputs: range(5, 4) }, /an input is missing/],
    [{ ...source, means: new Float64Array(4) }, /a value for each column/],
    [
      { ...source, oneHots: [{ ...oneHot, categories: Int32Array.of(0, 1, 3) }] },
      /a category is out of range/,
    ],
    [{ ...source, oneHots: [oneHot, { ...oneHot, input: 8 }] }, /do not give the model's inputs/],
    [
      { ...source, cells: { path: '/no/such/file', version: '', offset: 0, size: 1e6 } },
      /cannot map \/no\/such\/file/,
    ],
    [sparse, /expected whole sparse rows/],
    [{ ...sparse, starts: sparse.starts.with(3, 0) }, /entries out of range/, { nonZeros: 1 }],
    [{ ...sparse, starts: sparse.starts.with(ROWS, 1e6) }, /too few cells/, { nonZeros: 1 }],
  ])
    await t.throwsAsync(trained(addon.instructionSets[0], 8, { ...listing(changed), ...more }), { message });
});

test('a file that ends under its mapping is an error, also if nobody has noticed the change', async (t) => {
  const { source } = denseCase(randomSource(1), 'f8', 70, { mean: () => 0, scale: () => 1 });
  const path = join(scratch(t), 'cells');
  for (const [isWatched, message] of [
    [true, /cells was cut short while its rows were in use/],
    [false, /could not read the file/],
  ]) {
    writeFileSync(path, source.cells[0]);
    const file = SourceFile.open(path);
    const more = listing({ ...source, cells: file.regionOf(0, file.size) }, isWatched ? [file] : []);
    await t.throwsAsync(
      trained(addon.instructionSets[0], 73, { ...more, beforeTraining: () => truncateSync(path, 10) }),
      { message },
    );
  }
});
