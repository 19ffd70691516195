// Choco-SGD (Koloskova et al., 2019). A node's neighbours hold p_i as their copy of its weights:
//
//   p_i += Q(w_i − p_i);   w_i += γ · (Σ_j W_ij p_j − p_i)
import { type Algorithm, defineAlgorithm } from '../interface/index.js';

export const choco: Algorithm = defineAlgorithm({
  name: 'choco',
  about: 'Choco-SGD (Koloskova et al., 2019)',
  protocol: 'mesh',
  defaults: { 'sync.topology': 'ring', 'sync.compress': 'topk:0.1' },
  nodes: { published: { kind: 'model', copied: true } },
  round({ everyone }) {
    const nodes = everyone();
    const trained = nodes.train({ from: nodes.weights });
    const change = nodes.send(trained.minus(nodes.published), { compress: true });
    nodes.published = nodes.published.plus(change);
    nodes.weights = nodes.mix(nodes.published, { onto: trained });
  },
});
