// Ditto (Li et al., 2021) is FedAvg, in which each participant also trains a model v_i of its own. That one's
// gradients gain λ (v_i − x).
import { defineAlgorithm, option, types } from '../interface/index.js';
import { average } from './fedavg.js';

export const ditto = defineAlgorithm({
  name: 'ditto',
  about: 'Ditto (Li et al., 2021)',
  options: {
    lambda: option(types.float({ min: 0 }), {
      help: "How hard a node's own model is pulled towards the server's",
      default: 0.1,
    }),
  },
  nodes: { personal: 'model' },
  learners: ['personal'],
  scored: 'personal',
  round({ server, sample, options }) {
    const cohort = sample();
    const x = server.weights;
    cohort.personal = cohort.train({
      from: cohort.personal,
      anchor: x,
      proximal: options.lambda,
      learner: 'personal',
    });
    average(server, cohort, cohort.train({ from: x }));
  },
});
