// Synthetic(α, β) of Li et al., "Federated Optimization in Heterogeneous Networks", 2020.
import { Draws, keyFor, Purpose } from '../../random/generator.js';
import { requireMemory } from '../../support/machine/memory.js';
import { sum } from '../../support/numbers.js';
import { counted } from '../../support/wording.js';
import { arrayExamples, type Examples } from '../rows/examples.js';

const FEATURES = 60;
const CLASSES = 10;
const FEWEST_ROWS = 50;
/** A node's expected row count: the fewest, plus the mean of the log-normal part. */
const USUAL_ROWS = FEWEST_ROWS + Math.exp(4 + 2);

function normals(draws: Draws, count: number, mean: number): Float64Array {
  return Float64Array.from({ length: count }, () => mean + draws.normal());
}

/** Each node has a softmax model whose mean varies by `alpha`, and rows whose centre varies by `beta`. */
export function syntheticExamples(name: string, nodes: number, seed: number): Examples {
  const [alpha, beta] = name
    .slice(name.indexOf(':') + 1)
    .split(',')
    .map(Number);
  const requireRows = (rows: number): void =>
    requireMemory(rows * FEATURES * 8, `${name} for ${counted(nodes, 'node')}`, 'Use fewer nodes.');
  requireRows(nodes * USUAL_ROWS);
  const key = keyFor(seed, Purpose.synthetic);
  const draws = Array.from({ length: nodes }, (_, node) => new Draws(key, node));
  const sizes = draws.map((each) => FEWEST_ROWS + Math.floor(Math.exp(4 + 2 * each.normal())));
  const rowCount = sum(sizes);
  requireRows(rowCount);

  const deviations = Float64Array.from({ length: FEATURES }, (_, j) => (j + 1) ** -0.6);
  const values = new Float32Array(rowCount * FEATURES);
  const [labels, owners] = [new Int32Array(rowCount), new Int32Array(rowCount)];
  let row = 0;
  for (const [node, own] of draws.entries()) {
    const modelMean = alpha * own.normal();
    const [weights, biases] = [normals(own, CLASSES * FEATURES, modelMean), normals(own, CLASSES, modelMean)];
    const centre = normals(own, FEATURES, beta * own.normal());
    for (const end = row + sizes[node]; row < end; row++) {
      const logits = biases.slice();
      for (let j = 0; j < FEATURES; j++) {
        const value = centre[j] + deviations[j] * own.normal();
        values[row * FEATURES + j] = value;
        for (let label = 0; label < CLASSES; label++) logits[label] += weights[label * FEATURES + j] * value;
      }
      labels[row] = logits.indexOf(Math.max(...logits));
      owners[row] = node;
    }
  }
  return {
    ...arrayExamples(name, values, FEATURES, [{ name: 'y', cells: labels }]),
    groups: { name: 'node', cells: owners },
  };
}
