// Decentralized SGD (Lian et al., 2017). Every node trains, and then mixes with all its neighbours:
//
//   w_i += γ · (Σ_j W_ij w_j − w_i)
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const dpsgd: Algorithm = defineAlgorithm({
  name: 'dpsgd',
  about: 'D-PSGD (Lian et al., 2017)',
  protocol: 'mesh',
  defaults: { 'sync.topology': 'ring' },
  round({ everyone }) {
    const nodes = everyone();
    nodes.weights = nodes.mix(nodes.send(nodes.train({ from: nodes.weights })));
  },
});
