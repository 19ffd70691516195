// The distFedPAQ simulator's settings, over randomized gossip (Boyd, Ghosh, Prabhakar and Shah, 2006). Every node
// trains; then, in each group drawn for the round,
//
//   q_j = Q(w_j);   w_i += γ · (Σ_j a_j q_j − q_i)
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const distfedpaq: Algorithm = defineAlgorithm({
  name: 'distfedpaq',
  about: 'randomized gossip (Boyd et al., 2006)',
  protocol: 'gossip',
  defaults: { 'local.batchSize': 1, 'local.learningRate': 0.001 },
  uses: ['sync.rate', 'sync.compress'],
  round({ everyone, groups, settings }) {
    const nodes = everyone();
    nodes.weights = nodes.train({ from: nodes.weights });

    const group = groups();
    const sent = group.send(group.weights, { compress: true });
    const mean = group.mean(sent);
    const rate = settings['sync.rate'];
    const isPlain = rate === 1 && settings['sync.compress'] === 'none';
    group.weights = isPlain ? mean : mean.minus(sent).times(rate).plus(group.weights);
  },
});
