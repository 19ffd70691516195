// One timing of a robust aggregator on the cpu backend, in aggregations a second. The stage is timed alone, as the
// peers' arrays are, with the updates already in place.
import { readFileSync } from 'node:fs';
import { aggregationOf } from '../dist/algorithms/robustness/rules.js';
import { createBackend } from '../dist/backend/select.js';
import { flatArchitecture, shapeOf } from '../dist/model/shape.js';
import { PlanBuilder } from '../dist/plan/builder.js';
import { NO_SLOT } from '../dist/plan/operands.js';
import { availableCores } from '../dist/support/machine/cores.js';
import { range } from '../dist/support/numbers.js';

const { file, updates, length, aggregator, premix = 'none', seconds } = JSON.parse(process.argv[2]);
const key = { low: 1, high: 1 };
const spec = {
  ...{ shape: shapeOf(flatArchitecture(length)), errorScales: Float64Array.of(1), slotCount: updates + 1 },
  ...{ rowCount: 1, shards: Int32Array.of(0, 1), shuffleKey: key, compressionKey: key, noiseKey: key },
};
const backend = createBackend(spec, { backend: 'cpu' }, availableCores());
const values = new Float32Array(readFileSync(file).buffer);
for (let slot = 0; slot < updates; slot++)
  backend.writeSlots(slot, values.subarray(slot * length, (slot + 1) * length));

const plan = new PlanBuilder();
plan.robust({
  ...aggregationOf(aggregator, premix),
  ...{ target: updates, start: NO_SLOT, sources: range(updates), absences: [], tallies: [] },
  coefficients: new Array(updates).fill(1),
});
await backend.run(plan.finish());
const norm = Math.sqrt(backend.readSlots(updates, 1).reduce((total, value) => total + value * value, 0));
const start = performance.now();
let calls = 0;
for (; performance.now() - start < 1000 * seconds; calls++) await backend.run(plan.finish());
console.log(JSON.stringify({ rate: (1000 * calls) / (performance.now() - start), loss: norm }));
backend.close();
