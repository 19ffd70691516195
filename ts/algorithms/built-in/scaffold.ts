// SCAFFOLD (Karimireddy et al., 2020), with their option II. A node's gradients gain c − c_i, and after its steps
//
//   c_i' = c_i − c + (x − w_i) / (K_i · lr);   c += Σ π_i (c_i' − c_i)
import { type Algorithm, type Cohort, defineAlgorithm, type Scalar } from '../interface/index.js';
import { average } from './fedavg.js';

/** 1 / (K · lr), which turns an update into a mean gradient.  */
export function perStep({ steps, learningRate }: Cohort): Scalar {
  // A schedule can take the rate below the least float32, and then the node has not moved either.
  const moves = learningRate.greaterThan(2 ** -150);
  return moves.select(steps.times(learningRate).reciprocal(), 0);
}

export const scaffold: Algorithm = defineAlgorithm({
  name: 'scaffold',
  about: 'SCAFFOLD (Karimireddy et al., 2020)',
  defaults: { 'sync.controlVariates': true },
  server: { variate: { kind: 'vector', part: 'weights' } },
  nodes: { variate: { kind: 'vector', part: 'weights' } },
  round({ server, sample }) {
    const cohort = sample();
    const [x, c] = [server.weights, server.variate];
    const trained = cohort.train({ from: x, correction: c.minus(cohort.variate) });
    const change = cohort.send(x.minus(trained).times(perStep(cohort)).minus(c).only('weights'));
    cohort.variate = cohort.variate.plus(change);
    server.variate = c.plus(cohort.sum(change.times(cohort.share)));
    average(server, cohort, trained);
  },
});
