// FedYogi (Reddi et al., 2021). With g = Σ a_i u_i,
//
//   m = β1 m + (1 − β1) g;   v −= (1 − β2) g² sign(v − g²);   x −= rate · m / (√v + ε)
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const fedyogi: Algorithm = defineAlgorithm({
  name: 'fedyogi',
  about: 'FedYogi (Reddi et al., 2021)',
  defaults: { 'server.learningRate': 0.01, 'server.beta2': 0.99, 'server.epsilon': 1e-3 },
  uses: ['server.learningRate', 'server.beta1', 'server.beta2', 'server.epsilon'],
  server: { m: 'vector', v: 'vector' },
  start({ server, settings, vector }) {
    server.v = vector(settings['server.epsilon'] ** 2);
  },
  round({ server, sample, settings }) {
    const [beta1, beta2] = [settings['server.beta1'], settings['server.beta2']];
    const cohort = sample();
    const trained = cohort.train({ from: server.weights });
    const g = cohort.aggregate(cohort.send(server.weights.minus(trained), { compress: true }));
    const squared = g.times(g);
    server.m = server.m.times(beta1).plus(g.times(1 - beta1));
    server.v = server.v.minus(squared.times(server.v.minus(squared).sign()).times(1 - beta2));
    const step = server.m.over(server.v.sqrt().plus(settings['server.epsilon']));
    server.weights = server.weights.minus(step.times(settings['server.learningRate']));
  },
});
